# Put in your own images and address, then follow docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespaces.yaml, rbac.yaml, tasks.yaml, server.yaml]

images:
  - name: kraftbot-server
    newName: registry.example/kraftbot-server
    newTag: 0.2.0
  - name: kraftbot-worker
    newName: registry.example/kraftbot-worker
    newTag: 0.2.0

configMapGenerator:
  - name: settings
    namespace: kraftbot
    literals:
      - KRAFT_WORKER_IMAGE=registry.example/kraftbot-worker:0.2.0
      - KRAFT_PUBLIC_URL=https://kraftbot.example
  - name: policy
    namespace: kraftbot
    files: [policy.yaml]
