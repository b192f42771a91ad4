# Add this to `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.tenure.dev_PlatformTenant=health.lua
      - resource.customizations.health.tenure.dev_NamespaceTenant=health.lua
      - resource.customizations.health.tenure.dev_NamespaceRequest=health.lua
