# A name is enough.
apiVersion: tenure.dev/v1alpha1
kind: PlatformTenant
metadata:
  name: hello
---
apiVersion: tenure.dev/v1alpha1
kind: PlatformTenant
metadata:
  name: initech
spec:
  displayName: Initech
  owners:
    - {kind: Group, name: initech-admins}
  quota:
    hard: {requests.cpu: "8", requests.memory: 16Gi, pods: 40}
  limitRange:
    limits:
      - type: Container
        default: {cpu: 500m, memory: 512Mi}
        defaultRequest: {cpu: 100m, memory: 128Mi}
  namespaceMetadata:
    labels: {example.com/cost-center: "4711"}
