# An owner applies this in the tenant's home: kubectl apply -n tenant-hooli -f namespace-request.yaml
apiVersion: tenure.dev/v1alpha1
kind: NamespaceRequest
metadata:
  name: preview-42
spec:
  quotaPercent: 5
