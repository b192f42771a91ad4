# Generated from shared/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacetenants.tenure.dev
spec:
  group: tenure.dev
  names:
    categories:
    - tenure
    kind: NamespaceTenant
    plural: namespacetenants
    shortNames:
    - nt
    singular: namespacetenant
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.targetNamespace
      name: Target
      type: string
    - jsonPath: .spec.profile
      name: Profile
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Onboards a namespace that exists. It never creates or deletes the namespace.
        properties:
          spec:
            default: {}
            description: Which namespace to onboard, and how. Every field is optional.
            properties:
              limitRange:
                description: The LimitRange. It replaces the profile's. Only in a trusted namespace.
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
              podSecurity:
                description: "The Pod Security level. The stricter of this and the profile's applies, and self-service never loosens what the namespace has. Default: the loosest that is allowed."
                enum:
                - unmanaged
                - privileged
                - baseline
                - restricted
                type: string
              profile:
                description: "The TenantProfile. For self-service it must be open to the namespace. Default: `default`."
                maxLength: 253
                minLength: 1
                type: string
              quota:
                description: >-
                  The ResourceQuota, merged key by key over the profile's. Only in a trusted
                  namespace.
                properties:
                  hard:
                    additionalProperties:
                      maxLength: 32
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Hard limits by resource, such as `requests.cpu: \"8\"` or `requests.nvidia.com/gpu: 2`."
                    maxProperties: 64
                    type: object
                type: object
              targetNamespace:
                description: "The namespace to onboard. Immutable. Default: this object's own, which is the only one allowed outside a trusted namespace."
                maxLength: 253
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .targetNamespace
              message: targetNamespace cannot change; put it back, or create a new tenant
              rule: "!has(oldSelf.targetNamespace) || (has(self.targetNamespace) && self.targetNamespace == oldSelf.targetNamespace)"
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw.
            properties:
              conditions:
                description: "`Ready`, `NamespaceReady`, `SecretAccessReady` and perhaps `ObjectsReady`; `Reconciling` or `Stalled` while true."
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: "`Pending`, `Provisioning`, `Ready`, `Degraded` or `Terminating`. It is never `Suspended`."
                enum:
                - Pending
                - Provisioning
                - Ready
                - Degraded
                - Terminating
                - Suspended
                type: string
            type: object
        title: NamespaceTenant
        type: object
    served: true
    storage: true
    subresources:
      status: {}
