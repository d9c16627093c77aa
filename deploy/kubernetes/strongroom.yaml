# Two replicas on a PostgreSQL and a bucket of your own. docs/operating/kubernetes.md has the steps,
# and says how far this was checked.

apiVersion: v1
kind: ConfigMap
metadata:
  name: strongroom
data:
  STRONGROOM_PUBLIC_URL: https://files.example.org
  STRONGROOM_TRUSTED_PROXIES: 10.244.0.0/16 # Where the ingress controller's pods are.
  STRONGROOM_DATABASE_URL: postgresql://strongroom@postgres.example.org/strongroom
  STRONGROOM_DATABASE_PASSWORD_FILE: /run/secrets/strongroom/database-password
  STRONGROOM_STORE_URL: s3://example-files
  STRONGROOM_S3_ENDPOINT: https://s3.example.org
  STRONGROOM_S3_ACCESS_KEY: example-key-id
  STRONGROOM_S3_SECRET_KEY_FILE: /run/secrets/strongroom/s3-secret
  STRONGROOM_MASTER_KEY_FILE: /run/secrets/strongroom/master.key
  STRONGROOM_PIN_WORKERS: "false" # Two pods on one node might choose one core.
  STRONGROOM_STOP_DELAY: 10s # For the ingress to hear that a pod is leaving.
  STRONGROOM_DRAIN_SECONDS: 60s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: strongroom
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: strongroom}
  template:
    metadata:
      labels: {app.kubernetes.io/name: strongroom}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90 # The delay, the drain, and time to close the store.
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
            matchLabels: {app.kubernetes.io/name: strongroom}
      containers:
        - name: strongroom
          image: registry.example.org/strongroom:1
          envFrom:
            - configMapRef: {name: strongroom}
          env:
            # A volume's top folder belongs to root. The server makes its own inside.
            - {name: STRONGROOM_DATA, value: /data/strongroom}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: # A migration comes first.
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 6
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi} # Mostly for the thumbnails' decoders.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/strongroom, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: strongroom, defaultMode: 288} # 0440
        # Only encrypted parts of uploads, on their way to the bucket.
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: strongroom
spec:
  selector: {app.kubernetes.io/name: strongroom}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: strongroom
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: strongroom}
