apiVersion: apps/v1
kind: Deployment
metadata:
  name: kraftbot
  namespace: kraftbot
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kraftbot}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kraftbot}
    spec:
      serviceAccountName: kraftbot
      # The Service below would otherwise be announced in variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kraftbot}
      initContainers:
        # The server reads the policy from its state folder, which it must own.
        - name: policy
          image: kraftbot-server
          command: [sh, -ec, "mkdir -p -m 700 /state/home; cp /policy/* /state/home"]
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: policy, mountPath: /policy}
        # The server lends agent CLIs to tasks, and its own image has none. With their times kept,
        # a keeper knows them for the ones in its own image, and they need not be sent.
        - name: agents
          image: kraftbot-worker
          command: [cp, -R, --preserve=timestamps, /opt/agents/node_modules, /agents]
          securityContext: *unprivileged
          volumeMounts:
            - {name: agents, mountPath: /agents}
      containers:
        - name: server
          image: kraftbot-server
          args: [serve]
          env:
            - {name: KRAFT_HOME, value: /state/home}
            - {name: KRAFT_HOST, value: 0.0.0.0}
            - {name: KRAFT_SANDBOX, value: kubernetes}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: secrets}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext: *unprivileged
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
            - {name: agents, mountPath: /opt/agents, readOnly: true}
            - {name: keys, mountPath: /keys, readOnly: true}
      volumes:
        # Mirrors and caches, which a new replica fetches again.
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: agents, emptyDir: {}}
        - {name: policy, configMap: {name: policy}}
        - {name: keys, secret: {secretName: keys, optional: true, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: kraftbot
  namespace: kraftbot
spec:
  selector: {app.kubernetes.io/name: kraftbot}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kraftbot
  namespace: kraftbot
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kraftbot}
