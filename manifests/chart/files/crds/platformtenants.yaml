# Generated from shared/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: platformtenants.tenure.dev
spec:
  group: tenure.dev
  names:
    categories:
    - tenure
    kind: PlatformTenant
    plural: platformtenants
    shortNames:
    - pt
    singular: platformtenant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.profile
      name: Profile
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.tenantId
      name: Tenant ID
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A whole tenant: namespaces with their boundary, an identity, buckets and a database."
        properties:
          spec:
            default: {}
            description: What the tenant gets. Every field is optional.
            properties:
              access:
                description: Roles for people other than the owners, each in the namespaces that it lists.
                items:
                  properties:
                    namespaces:
                      description: "Where: names from `additionalNamespaces`, `home`, or `*` for all, requested ones too."
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 65
                      minItems: 1
                      type: array
                    role:
                      description: "A ClusterRole: one of the chart's `ownerClusterRoles`."
                      maxLength: 200
                      minLength: 1
                      type: string
                    subject:
                      description: Who gets the role.
                      properties:
                        kind:
                          description: "`User`, `Group` or `ServiceAccount`."
                          enum:
                          - User
                          - Group
                          - ServiceAccount
                          type: string
                        name:
                          description: The name as the API server knows it, with any OIDC prefix.
                          maxLength: 512
                          minLength: 1
                          type: string
                        namespace:
                          description: "A ServiceAccount's namespace. Default: the tenant's home."
                          maxLength: 63
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                  required:
                  - namespaces
                  - role
                  - subject
                  type: object
                maxItems: 256
                type: array
              additionalNamespaces:
                description: >-
                  More namespaces, each with the whole boundary and a share of the budget. One
                  that is taken out keeps its contents.
                items:
                  properties:
                    credentials:
                      description: "Which of the tenant's Secrets it gets. Default: none."
                      items:
                        enum:
                        - Storage
                        - Database
                        type: string
                      maxItems: 2
                      type: array
                    name:
                      description: >-
                        Its short name, which `access` refers to. The namespace is called PREFIX +
                        SLUG--NAME.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: "An existing namespace to take instead. It needs `adopt: [Namespace]`. Immutable."
                      maxLength: 63
                      type: string
                    quota:
                      description: Amounts that replace the percentage, key by key. The budget must have each key.
                      properties:
                        hard:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                          maxProperties: 64
                          type: object
                      type: object
                    quotaPercent:
                      description: "Its share of every key of the budget. Default: the profile's `defaultQuotaPercent`."
                      format: int32
                      maximum: 100.0
                      minimum: 0.0
                      type: integer
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .namespace
                    message: namespace cannot change; put it back, or add an entry of another name
                    rule: "!has(oldSelf.__namespace__) || (has(self.__namespace__) && self.__namespace__ == oldSelf.__namespace__)"
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              adopt:
                description: >-
                  Which existing, unmarked or retained resources the tenant may take over.
                  Whoever adds an entry needs the verb `adopt` on platformtenants.
                items:
                  enum:
                  - Namespace
                  - Identity
                  - Storage
                  - Database
                  type: string
                maxItems: 4
                type: array
              credentialsRevision:
                description: Raise this to rotate the storage and database credentials.
                format: int64
                minimum: 0.0
                type: integer
              database:
                description: A PostgreSQL database, with its login in the Secret `tenure-database`.
                properties:
                  connectionLimit:
                    description: "The most connections that the tenant's role may hold; -1 is no limit. Default: the limit that an adopted role had, or else the profile's."
                    format: int32
                    maximum: 100000.0
                    minimum: -1.0
                    type: integer
                  enabled:
                    description: >-
                      Whether the tenant has a database. Turning it off keeps the data until the
                      tenant is deleted.
                    type: boolean
                  extensions:
                    description: >-
                      Extensions to install, from the chart's `database.allowedExtensions`. One that
                      is taken out of this list is never dropped.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                type: object
              deletionPolicy:
                description: "What deleting this object does: `Delete` destroys its namespaces and all data; `Retain` withdraws access and keeps the rest. Default: `Delete`, or `Retain` when adopting."
                enum:
                - Delete
                - Retain
                type: string
              deletionProtection:
                description: While true, neither this object nor the namespaces in its spec can be deleted.
                type: boolean
              displayName:
                description: "The name that people see. Default: the slug."
                maxLength: 253
                type: string
              identity:
                description: >-
                  Settings of the Keycloak Organization. Where Keycloak is configured, every
                  tenant has one.
                properties:
                  domains:
                    description: >-
                      The Organization's e-mail domains. `*.` before one takes in its subdomains. A
                      domain belongs to one tenant.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 64
                    type: array
                type: object
              limitRange:
                description: The LimitRange. It replaces the profile's.
                properties:
                  limits:
                    description: One entry for each type that is limited.
                    items:
                      properties:
                        default:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: The limit of a container that sets none.
                          maxProperties: 16
                          type: object
                        defaultRequest:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: The request of a container that sets none.
                          maxProperties: 16
                          type: object
                        max:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: The most that may be set as a limit.
                          maxProperties: 16
                          type: object
                        maxLimitRequestRatio:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: The most that a limit may be, as a multiple of its request.
                          maxProperties: 16
                          type: object
                        min:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: The least that may be requested.
                          maxProperties: 16
                          type: object
                        type:
                          description: "`Container`, `Pod` or `PersistentVolumeClaim`."
                          enum:
                          - Container
                          - Pod
                          - PersistentVolumeClaim
                          type: string
                      required:
                      - type
                      type: object
                    maxItems: 3
                    type: array
                type: object
              namespace:
                description: "The tenant's home namespace. Immutable. Default: the configured prefix and the slug; another name needs `adopt: [Namespace]`."
                maxLength: 320
                type: string
              namespaceMetadata:
                description: Labels and annotations for each namespace, merged over the profile's.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 4096
                      type: string
                    description: Annotations. The same keys are refused.
                    maxProperties: 48
                    type: object
                  labels:
                    additionalProperties:
                      maxLength: 253
                      type: string
                    description: >-
                      Labels. Keys under `tenure.dev` are refused, as are those that Kubernetes keeps
                      for itself.
                    maxProperties: 64
                    type: object
                type: object
              owners:
                description: Who is bound, in each of the tenant's namespaces, to the profile's owner role.
                items:
                  properties:
                    kind:
                      description: "`User`, `Group` or `ServiceAccount`."
                      enum:
                      - User
                      - Group
                      - ServiceAccount
                      type: string
                    name:
                      description: The name as the API server knows it, with any OIDC prefix.
                      maxLength: 512
                      minLength: 1
                      type: string
                    namespace:
                      description: "A ServiceAccount's namespace. Default: the tenant's home."
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 256
                type: array
              podSecurity:
                description: "The Pod Security level. The stricter of this and the profile's applies. Default: the profile's, which is written here and goes on following the profile."
                enum:
                - unmanaged
                - privileged
                - baseline
                - restricted
                type: string
              profile:
                description: "The TenantProfile that gives defaults and bounds. Default: `default`."
                maxLength: 253
                minLength: 1
                type: string
              quota:
                description: >-
                  The budget of all the tenant's namespaces, merged key by key over the profile's
                  quota.
                properties:
                  hard:
                    additionalProperties:
                      maxLength: 32
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                    maxProperties: 64
                    type: object
                type: object
              slug:
                description: "The short name that all other names derive from: a DNS label of 2 to 40 characters that starts with a letter and has no `--`. Immutable. Default: the object's name."
                maxLength: 253
                type: string
              storage:
                description: S3 buckets, with keys in the Secret `tenure-storage`.
                properties:
                  buckets:
                    description: >-
                      The buckets. One that is taken out of this list keeps its data until the tenant
                      is deleted.
                    items:
                      properties:
                        name:
                          description: >-
                            A DNS label with no `--`. The bucket is called by the configured prefix and
                            `SLUG--NAME`, which must fit in 63 characters.
                          maxLength: 253
                          type: string
                        versioning:
                          description: "Keep earlier versions of objects. Default: false, but an adopted bucket stays as it is."
                          type: boolean
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                  maxSize:
                    description: "The most that all the buckets may hold together, such as `500Gi`. Only Ceph RGW enforces it, and it is refused elsewhere. Lowering it deletes nothing. Default: the profile's."
                    maxLength: 32
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              suspendAt:
                description: >-
                  Suspends the tenant from this time on, such as `2027-03-01T00:00:00Z` for the
                  end of a trial. Remove it, or move it, to resume.
                format: date-time
                type: string
              suspended:
                description: >-
                  While true, the tenant runs no pods, its people can only look, and its keys and
                  its login do not work. It keeps its objects and its data. Needs the chart value
                  `suspension.enabled`.
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .namespace
              message: namespace cannot change; put it back, or create a new tenant
              rule: "!has(oldSelf.__namespace__) || (has(self.__namespace__) && self.__namespace__ == oldSelf.__namespace__)"
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw.
            properties:
              budget:
                description: "What those share: its quota after the profile and its ceiling."
                properties:
                  hard:
                    additionalProperties:
                      maxLength: 32
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                    maxProperties: 64
                    type: object
                type: object
              conditions:
                description: "`Ready`, and one for each part; `Reconciling` or `Stalled` while true."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed. If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletion:
                description: "Once deleted: `Waiting`, `Held` (until confirmed or retained), `Purging` or `Retaining`."
                enum:
                - Waiting
                - Held
                - Purging
                - Retaining
                type: string
              deletionGracePeriod:
                description: >-
                  The profile's `deletionGracePeriod` as last seen. It applies if the profile is
                  gone, or is replaced by one with a shorter period as the tenant is deleted.
                type: string
              grants:
                description: >-
                  Quotas that are about to grow. Each is noted here first, so that nothing is
                  spent twice.
                items:
                  properties:
                    namespace:
                      description: Whose quota is growing.
                      type: string
                    quota:
                      description: What it grows to.
                      properties:
                        hard:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                          maxProperties: 64
                          type: object
                      type: object
                    resourceVersion:
                      description: >-
                        The version of the ResourceQuota that the write replaces. Absent if there is
                        none yet.
                      type: string
                  required:
                  - namespace
                  - quota
                  type: object
                type: array
              namespace:
                description: The home namespace, once the tenant holds it.
                type: string
              namespaces:
                description: >-
                  Every namespace that it holds, or is making again. Absent while the home is the
                  only one.
                items:
                  properties:
                    defaultQuotaPercent:
                      description: The profile's `defaultQuotaPercent` that it took, if it states no percentage.
                      format: int32
                      type: integer
                    left:
                      description: >-
                        True once its entry or its request is gone. It keeps its contents, and nobody
                        is let in.
                      type: boolean
                    name:
                      description: "`home`, or the name of its entry or its request."
                      type: string
                    namespace:
                      description: The Namespace.
                      type: string
                    origin:
                      description: What made it.
                      enum:
                      - Home
                      - Spec
                      - Request
                      type: string
                    quota:
                      description: Its ResourceQuota, as last written.
                      properties:
                        hard:
                          additionalProperties:
                            maxLength: 32
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                          maxProperties: 64
                          type: object
                      type: object
                    reason:
                      description: Why it is not ready. Absent if it is, or is about to be.
                      type: string
                  required:
                  - name
                  - namespace
                  - origin
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: "`Pending`, `Provisioning`, `Ready`, `Suspended`, `Degraded` or `Terminating`."
                enum:
                - Pending
                - Provisioning
                - Ready
                - Degraded
                - Terminating
                - Suspended
                type: string
              podSecurity:
                description: The Pod Security level that applies.
                enum:
                - unmanaged
                - privileged
                - baseline
                - restricted
                type: string
              purgeAfter:
                description: "Once deleted: nothing is destroyed before this time."
                format: date-time
                type: string
              services:
                description: Names, endpoints and Secret names of what the tenant has. Never a credential.
                properties:
                  database:
                    description: The database.
                    properties:
                      host:
                        description: The server's host.
                        type: string
                      name:
                        description: The name of both the database and its role.
                        type: string
                      port:
                        description: The server's port.
                        format: int32
                        type: integer
                      secretName:
                        description: The Secret in the tenant's namespace that holds the login.
                        type: string
                    required:
                    - host
                    - name
                    - port
                    - secretName
                    type: object
                  identity:
                    description: The Keycloak Organization.
                    properties:
                      adminsGroup:
                        description: The realm group whose members hold the owner role in the namespace.
                        type: string
                      issuer:
                        description: The realm's OIDC issuer.
                        type: string
                      membersGroup:
                        description: The realm group whose members may view the namespace.
                        type: string
                      organization:
                        description: The Organization's alias.
                        type: string
                    required:
                    - adminsGroup
                    - issuer
                    - membersGroup
                    - organization
                    type: object
                  storage:
                    description: The buckets.
                    properties:
                      buckets:
                        description: The buckets' full names.
                        items:
                          type: string
                        type: array
                      endpoint:
                        description: The S3 endpoint.
                        type: string
                      maxSize:
                        description: The size limit that the store enforces on all the buckets together.
                        maxLength: 32
                        x-kubernetes-preserve-unknown-fields: true
                      region:
                        description: The S3 region.
                        type: string
                      secretName:
                        description: The Secret in the tenant's namespace that says how to reach them.
                        type: string
                    required:
                    - buckets
                    - endpoint
                    - region
                    - secretName
                    type: object
                type: object
              tenantId:
                description: "The Keycloak Organization's UUID: the tenant's canonical id at run time."
                type: string
              usage:
                description: >-
                  The sizes of its data, while the chart's `usage.enabled` is set. Rewritten only
                  on a large change.
                properties:
                  databaseBytes:
                    description: >-
                      The size of its database on disk. Absent if it is unknown, or there is no
                      database.
                    format: int64
                    type: integer
                  observedAt:
                    description: >-
                      When the older of these sizes was measured. A later measurement that is close
                      to it is not written.
                    format: date-time
                    type: string
                  storageBytes:
                    description: >-
                      The size of all its buckets, with earlier versions. Absent if it is unknown, or
                      there is no bucket.
                    format: int64
                    type: integer
                type: object
            type: object
        title: PlatformTenant
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.slug
          message: >-
            the slug cannot change, because the tenant's other names derive from it; put it
            back, or create a new tenant
          rule: "(has(self.spec.slug) ? self.spec.slug : self.metadata.name) == (has(oldSelf.spec.slug) ? oldSelf.spec.slug : oldSelf.metadata.name)"
    served: true
    storage: true
    subresources:
      status: {}
