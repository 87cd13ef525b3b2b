# No traffic, not even DNS: a task reaches the gateway through the server's exec stream.
# No task runs unless the cluster's network plugin enforces this. It may not cover a pod's own node.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-network
  namespace: kraftbot-tasks
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  # A keeper's canary. It is let in so that only the ban on egress keeps a task from reaching it.
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: 47130}]
---
# Memory, processes and the workspace's disk are limited by `task_limits` in policy.yaml.
apiVersion: v1
kind: LimitRange
metadata:
  name: tasks
  namespace: kraftbot-tasks
spec:
  limits:
    - type: Container
      default:
        cpu: "2"
        ephemeral-storage: 1Gi
      defaultRequest:
        cpu: 250m
        ephemeral-storage: 16Mi
