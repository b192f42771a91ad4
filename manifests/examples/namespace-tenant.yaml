# kubectl apply -n YOUR-NAMESPACE -f namespace-tenant.yaml
apiVersion: tenure.dev/v1alpha1
kind: NamespaceTenant
metadata:
  name: home
