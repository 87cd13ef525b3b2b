"""What the operator says about the cluster. Importing this needs no Kubernetes client."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClusterSettings:
    namespace: str = "kraftbot-tasks"
    """For one installation's tasks, and nothing else."""
    volume_gb: int = 30
    storage_class: str | None = None
