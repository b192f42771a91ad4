apiVersion: tenure.dev/v1alpha1
kind: TenantProfile
metadata:
  name: production
spec:
  podSecurity: restricted
  quota:
    hard: {requests.cpu: "8", requests.memory: 32Gi, limits.memory: 64Gi, pods: 100, requests.nvidia.com/gpu: 0}
  quotaCeiling: {requests.cpu: "64", requests.memory: 256Gi, requests.storage: 1Ti, requests.nvidia.com/gpu: 8}
  # Only Ceph RGW enforces the two sizes. On another store they draw a warning.
  storage: {maxBuckets: 5, maxSize: 100Gi, maxSizeCeiling: 1Ti}
  database: {connectionLimit: 20, connectionLimitCeiling: 100}
  limitRange:
    limits:
      - type: Container
        default: {memory: 512Mi}
        defaultRequest: {cpu: 100m, memory: 128Mi}
  networkIsolation:
    enabled: true
    allowFrom:
      - matchLabels: {kubernetes.io/metadata.name: ingress}
      - matchLabels: {kubernetes.io/metadata.name: monitoring}
  selfService:
    namespaceSelector:
      matchLabels: {example.com/environment: production}
  deletionGracePeriod: 72h
