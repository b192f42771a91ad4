# The fields of CloudNativePG's DatabaseRole that Tenure and the stand-in use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaseroles.postgresql.cnpg.io
spec:
  group: postgresql.cnpg.io
  scope: Namespaced
  names: {kind: DatabaseRole, plural: databaseroles, singular: databaserole}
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
              secretResourceVersion: {type: string}
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
          spec:
            type: object
            required: [cluster, name]
            x-kubernetes-validations:
            - rule: self.name == oldSelf.name && self.cluster == oldSelf.cluster
              message: name and cluster cannot change
            properties:
              cluster: {type: object, properties: {name: {type: string}}}
              name: {type: string}
              ensure: {type: string, enum: [present], default: present}
              comment: {type: string}
              passwordSecret: {type: object, required: [name], properties: {name: {type: string}}}
              disablePassword: {type: boolean}
              connectionLimit: {type: integer, default: -1}
              login: {type: boolean}
              inherit: {type: boolean, default: true}
              inRoles: {type: array, items: {type: string}}
              superuser: {type: boolean}
              createdb: {type: boolean}
              createrole: {type: boolean}
              replication: {type: boolean}
              bypassrls: {type: boolean}
              databaseRoleReclaimPolicy: {type: string, enum: [delete, retain], default: retain}
