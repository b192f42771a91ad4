# Names and the namespace also appear inside policies and config.json, where Kustomize cannot
# rewrite them. For other ones, render the chart with `helm template --no-hooks`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - tenure.yaml
