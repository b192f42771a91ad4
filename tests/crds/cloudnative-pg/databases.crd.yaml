# The fields of CloudNativePG's Database that Tenure and the stand-in use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.postgresql.cnpg.io
spec:
  group: postgresql.cnpg.io
  scope: Namespaced
  names: {kind: Database, plural: databases, singular: database}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: PG Name, type: string, jsonPath: .spec.name}
    - {name: Applied, type: boolean, jsonPath: .status.applied}
    - {name: Message, type: string, jsonPath: .status.message}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          status:
            type: object
            properties:
              applied: {type: boolean}
              message: {type: string}
              observedGeneration: {type: integer}
              extensions: &outcomes
                type: array
                items:
                  type: object
                  properties: {name: {type: string}, applied: {type: boolean}, message: {type: string}}
              schemas: *outcomes
          spec:
            type: object
            required: [cluster, name, owner]
            x-kubernetes-validations:
            - rule: self.name == oldSelf.name && self.cluster == oldSelf.cluster
              message: name and cluster cannot change
            properties:
              cluster: {type: object, properties: {name: {type: string}}}
              name: {type: string}
              ensure: {type: string, enum: [present], default: present}
              owner: {type: string}
              template:
                type: string
                x-kubernetes-validations: [{rule: self == oldSelf, message: template is immutable}]
              allowConnections: {type: boolean}
              connectionLimit: {type: integer}
              isTemplate: {type: boolean}
              extensions: &entries
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    ensure: {type: string, enum: [present, absent], default: present}
                    version: {type: string}
              schemas: *entries
              databaseReclaimPolicy: {type: string, enum: [delete, retain], default: retain}
