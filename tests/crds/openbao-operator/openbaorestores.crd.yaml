# Enough of the OpenBao operator's OpenBaoRestore to store one. It validates nothing.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openbaorestores.openbao.org
spec:
  group: openbao.org
  scope: Namespaced
  names: {kind: OpenBaoRestore, singular: openbaorestore, plural: openbaorestores}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
