# Two, so that the right to make pods for tasks is no way to the server's secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: kraftbot
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: kraftbot-tasks
  labels:
    pod-security.kubernetes.io/enforce: restricted
