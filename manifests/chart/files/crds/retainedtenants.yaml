# Generated from shared/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retainedtenants.tenure.dev
spec:
  group: tenure.dev
  names:
    categories:
    - tenure
    kind: RetainedTenant
    plural: retainedtenants
    shortNames:
    - rt
    singular: retainedtenant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mark
      name: Mark
      type: string
    - jsonPath: .spec.since
      name: Since
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Tenure's record of what a PlatformTenant left behind. Read it with `kubectl
          tenure retained`.
        properties:
          spec:
            default: {}
            description: >-
              What a tenant left behind. All of it is in the spec, because backups drop
              status.
            properties:
              bindings:
                description: >-
                  The RoleBindings in its namespace that are not Tenure's, and so were not
                  withdrawn.
                items:
                  type: string
                type: array
              kept:
                default: []
                description: What is kept. An entry is removed once a tenant has taken it back.
                items:
                  properties:
                    id:
                      description: An Organization's UUID, which is the `tenantId`, or a database's OID.
                      type: string
                    name:
                      description: The name of the namespace, Organization, bucket or database.
                      type: string
                    part:
                      description: "`Namespace`, `Identity`, `Storage` or `Database`."
                      enum:
                      - Namespace
                      - Identity
                      - Storage
                      - Database
                      type: string
                    remnant:
                      description: "If the thing itself is gone, what is left of it: `role`, of a database."
                      type: string
                  required:
                  - name
                  - part
                  type: object
                type: array
              mark:
                default: ""
                description: >-
                  The ownership mark that the providers' resources bear. Unless it ends in
                  `/retained`, the tenant's credentials were never withdrawn.
                type: string
              since:
                description: >-
                  When the tenant was deleted or, if Tenure found these things later, when it
                  found them.
                format: date-time
                type: string
              tenant:
                description: The tenant as it last was. Absent if Tenure found these things later.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Its annotations.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Its labels.
                    type: object
                  spec:
                    default: {}
                    description: Its spec, as it was stored.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              tenantUid:
                description: The UID that the tenant had. Absent if Tenure found these things later.
                type: string
            type: object
        title: RetainedTenant
        type: object
    served: true
    storage: true
