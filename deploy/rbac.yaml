apiVersion: v1
kind: ServiceAccount
metadata:
  name: kraftbot
  namespace: kraftbot
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kraftbot
  namespace: kraftbot-tasks
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, list, watch, delete]
  # An exec over a WebSocket is a `get`, and newer clusters ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kraftbot
  namespace: kraftbot-tasks
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kraftbot
subjects:
  - kind: ServiceAccount
    name: kraftbot
    namespace: kraftbot
