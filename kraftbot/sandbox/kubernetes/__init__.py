"""Tasks in pods, on a volume for each workspace.

While a workspace is in use it has a keeper: a trusted pod that runs the same code as a local
workspace, on the volume. The server drives it over one exec stream, the link. Each task is a pod
of its own beside the keeper, and mounts only its own folders of the volume.
"""
