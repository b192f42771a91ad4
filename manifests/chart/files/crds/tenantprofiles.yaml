# Generated from shared/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenantprofiles.tenure.dev
spec:
  group: tenure.dev
  names:
    categories:
    - tenure
    kind: TenantProfile
    plural: tenantprofiles
    shortNames:
    - tprof
    singular: tenantprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.podSecurity
      name: Pod Security
      type: string
    - jsonPath: .spec.ownerClusterRole
      name: Owner Role
      type: string
    - jsonPath: .spec.deletionGracePeriod
      name: Grace
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Policy defaults and bounds for the tenants that name it.
        properties:
          spec:
            default: {}
            description: Defaults and bounds. An edit reaches every tenant that uses the profile.
            properties:
              database:
                description: The default and the ceiling for a PlatformTenant's database connections.
                properties:
                  connectionLimit:
                    description: >-
                      The connection limit of tenants that state none; -1 is no limit. An adopted
                      role that has a limit keeps its own.
                    format: int32
                    maximum: 100000.0
                    minimum: -1.0
                    type: integer
                  connectionLimitCeiling:
                    description: >-
                      The most connections that a tenant may ask for, which -1 exceeds. Without
                      `connectionLimit`, it is the default too.
                    format: int32
                    maximum: 100000.0
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: >-
                    connectionLimit is above connectionLimitCeiling, as -1 always is; lower it, or
                    raise the ceiling
                  rule: "!has(self.connectionLimit) || !has(self.connectionLimitCeiling) || (self.connectionLimit >= 0 && self.connectionLimit <= self.connectionLimitCeiling)"
              defaultQuotaPercent:
                description: "The share of the budget for an additional namespace that states none. Editing it resizes nothing that exists. Default: 10."
                format: int32
                maximum: 100.0
                minimum: 0.0
                type: integer
              deletionGracePeriod:
                default: 10s
                description: >-
                  How long a deleted PlatformTenant or NamespaceRequest is served as before, such
                  as `10s`, `15m` or `72h`.
                maxLength: 24
                minLength: 2
                pattern: ^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,7}s)?$
                type: string
              limitRange:
                description: The LimitRange of tenants that give none.
                properties:
                  limits:
                    description: One entry for each type that is limited.
                    items:
                      properties:
                        default:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          description: The limit of a container that sets none.
                          maxProperties: 16
                          type: object
                        defaultRequest:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          description: The request of a container that sets none.
                          maxProperties: 16
                          type: object
                        max:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          description: The most that may be set as a limit.
                          maxProperties: 16
                          type: object
                        maxLimitRequestRatio:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          description: The most that a limit may be, as a multiple of its request.
                          maxProperties: 16
                          type: object
                        min:
                          additionalProperties:
                            maxLength: 32
                            minimum: 0
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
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
                      x-kubernetes-validations:
                      - message: >-
                          max on an extended resource with no default gives that much to every container;
                          add a default of 0
                        rule: >-
                          self.type != 'Container' || !has(self.max) || self.max.all(k, !k.contains('/')
                          || (has(self.default) && k in self.default))
                      - message: type Pod takes no defaults; move them to type Container
                        rule: self.type != 'Pod' || !(has(self.default) || has(self.defaultRequest))
                      - message: type PersistentVolumeClaim needs min.storage or max.storage
                        rule: >-
                          self.type != 'PersistentVolumeClaim' || (has(self.min) && 'storage' in
                          self.min) || (has(self.max) && 'storage' in self.max)
                      - message: >-
                          min names an unknown resource; use cpu, memory, ephemeral-storage or one like
                          nvidia.com/gpu, and storage for a claim
                        rule: "!has(self.min) || self.min.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
                      - message: >-
                          defaultRequest names an unknown resource; use cpu, memory, ephemeral-storage or
                          one like nvidia.com/gpu, and storage for a claim
                        rule: "!has(self.defaultRequest) || self.defaultRequest.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
                      - message: >-
                          default names an unknown resource; use cpu, memory, ephemeral-storage or one
                          like nvidia.com/gpu, and storage for a claim
                        rule: "!has(self.default) || self.default.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
                      - message: >-
                          max names an unknown resource; use cpu, memory, ephemeral-storage or one like
                          nvidia.com/gpu, and storage for a claim
                        rule: "!has(self.max) || self.max.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
                      - message: >-
                          maxLimitRequestRatio names an unknown resource; use cpu, memory,
                          ephemeral-storage or one like nvidia.com/gpu, and storage for a claim
                        rule: "!has(self.maxLimitRequestRatio) || self.maxLimitRequestRatio.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
                    maxItems: 3
                    type: array
                    x-kubernetes-validations:
                    - message: a type is listed twice; merge its entries
                      rule: self.all(a, self.exists_one(b, a.type == b.type))
                type: object
              namespaceMetadata:
                description: Labels and annotations for each namespace. A tenant's own are merged over these.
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
              namespaceRequests:
                description: "Lets owners create NamespaceRequests. Absent: none are allowed."
                properties:
                  max:
                    default: 10
                    description: How many requested namespaces one tenant may have, retained ones included.
                    format: int32
                    maximum: 200.0
                    minimum: 0.0
                    type: integer
                  maxQuotaPercent:
                    default: 50
                    description: How much of each key of its budget they may take together.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                type: object
              networkIsolation:
                description: >-
                  A NetworkPolicy that refuses traffic from other namespaces. Owners can widen it
                  with their own.
                properties:
                  allowFrom:
                    description: Selectors of the other namespaces that may connect.
                    items:
                      description: >-
                        A label selector is a label query over a set of resources. The result of
                        matchLabels and matchExpressions are ANDed. An empty label selector matches all
                        objects. A null label selector matches no objects.
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  type: string
                                maxItems: 256
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values; Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          maxProperties: 32
                          type: object
                      type: object
                    maxItems: 32
                    type: array
                  enabled:
                    description: Whether the NetworkPolicy `tenure-isolation` exists.
                    type: boolean
                  withinTenant:
                    description: Whether a PlatformTenant's namespaces may reach each other.
                    type: boolean
                type: object
              objects:
                description: >-
                  Whole manifests that are kept in each namespace, of the kinds in the chart's
                  `objectKinds`. `$(tenure.slug)` and `$(tenure.namespace)` are replaced here, in
                  `rules` and in `namespaceMetadata`.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 32
                type: array
              ownerClusterRole:
                default: admin
                description: "The ClusterRole that owners hold in the namespace: one of the chart's `ownerClusterRoles`."
                maxLength: 253
                minLength: 1
                type: string
              podSecurity:
                default: restricted
                description: >-
                  The default Pod Security level, and the loosest allowed. `unmanaged` leaves the
                  labels to the platform.
                enum:
                - unmanaged
                - privileged
                - baseline
                - restricted
                type: string
              quota:
                description: The quota that tenants inherit, key by key.
                properties:
                  hard:
                    additionalProperties:
                      maxLength: 32
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                      x-kubernetes-int-or-string: true
                    description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        a key would enforce nothing; use one such as requests.cpu, pods or
                        count/jobs.batch, and requests.nvidia.com/gpu for an extended resource
                      rule: >-
                        self.all(k,
                        k.matches(r'^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-[0-9A-Za-z]+|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas|(count|openshift\.io|requests\.[a-z0-9.-]+|[a-z0-9.-]+\.k8s\.io)/[A-Za-z0-9._-]+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64)
                type: object
              quotaCeiling:
                additionalProperties:
                  maxLength: 32
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: >-
                  The most that a tenant may ask for, by quota key. A key that the quota lacks
                  gets its ceiling.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: >-
                    a key would enforce nothing; use one such as requests.cpu, pods or
                    count/jobs.batch, and requests.nvidia.com/gpu for an extended resource
                  rule: >-
                    self.all(k,
                    k.matches(r'^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-[0-9A-Za-z]+|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas|(count|openshift\.io|requests\.[a-z0-9.-]+|[a-z0-9.-]+\.k8s\.io)/[A-Za-z0-9._-]+)$') && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$') && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64)
              rules:
                description: >-
                  What may run in the tenants' namespaces. A rule that is absent allows
                  everything.
                properties:
                  action:
                    description: "What happens to an object that breaks any of these rules. Default: `Deny`."
                    enum:
                    - Deny
                    - Warn
                    type: string
                  hostnames:
                    description: >-
                      The hosts of Ingresses and Gateway API routes. A leading `*` stands for one or
                      more labels.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  ingressClasses:
                    description: The IngressClasses that Ingresses may use.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  priorityClasses:
                    description: The PriorityClasses that pods may name.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  registries:
                    description: "Where images may come from: a registry's host, with a path if you like, such as `docker.io/library/`."
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  requiredNodeSelector:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: The node labels that every pod's `nodeSelector` must have.
                    maxProperties: 16
                    type: object
                  runtimeClasses:
                    description: The RuntimeClasses that pods may name.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  serviceTypes:
                    description: The types that Services may have.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  storageClasses:
                    description: The StorageClasses that claims may use.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                  tolerations:
                    description: The keys of the taints that pods may tolerate, beside `node.kubernetes.io/*`.
                    properties:
                      allow:
                        description: "What is allowed. Absent or empty: nothing is."
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 64
                        type: array
                    type: object
                type: object
              selfService:
                description: "Opens the profile to self-service NamespaceTenants. Absent: closed."
                properties:
                  namespaceSelector:
                    description: "The namespaces that may use the profile. Empty: all."
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              maxLength: 317
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 256
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: >-
                              (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                              0)
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        maxProperties: 32
                        type: object
                    type: object
                type: object
              sharedSecrets:
                description: >-
                  Which of the chart's `sharedSecrets` each namespace gets, as
                  `tenure-shared-NAME`. Self-service tenants get none.
                items:
                  maxLength: 253
                  type: string
                maxItems: 32
                type: array
              storage:
                description: >-
                  Defaults and ceilings for a PlatformTenant's buckets. Lowering one deletes
                  nothing.
                properties:
                  maxBuckets:
                    description: The most buckets that a tenant may list. One that has more keeps them.
                    format: int32
                    minimum: 0.0
                    type: integer
                  maxSize:
                    description: >-
                      The size limit of tenants that state none, such as `100Gi`. Only Ceph RGW
                      enforces it.
                    maxLength: 32
                    minimum: 0
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                  maxSizeCeiling:
                    description: >-
                      The largest size limit that a tenant may ask for. Without `maxSize`, it is the
                      default too.
                    maxLength: 32
                    minimum: 0
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
              workloadOperators:
                description: Which of the chart's `workloadOperators` may work in the tenants' namespaces.
                items:
                  maxLength: 63
                  type: string
                maxItems: 32
                type: array
            type: object
        title: TenantProfile
        type: object
    served: true
    storage: true
