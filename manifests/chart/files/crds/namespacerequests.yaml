# Generated from shared/src by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespacerequests.tenure.dev
spec:
  group: tenure.dev
  names:
    categories:
    - tenure
    kind: NamespaceRequest
    plural: namespacerequests
    shortNames:
    - nsreq
    singular: namespacerequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.namespace
      name: Namespace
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
        description: >-
          One more namespace for a PlatformTenant, out of its budget. An owner creates it
          in the tenant's home namespace.
        properties:
          spec:
            default: {}
            description: What the namespace gets. Every field is optional.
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
              deletionPolicy:
                description: "What deleting this object does: `Delete` destroys the namespace after the profile's grace period; `Retain` withdraws access and keeps its contents. Default: the tenant's."
                enum:
                - Delete
                - Retain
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the controller last saw.
            properties:
              conditions:
                description: "`Ready`; `Reconciling` or `Stalled` while true."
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
              namespace:
                description: The namespace, while the request has it.
                type: string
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
              purgeAfter:
                description: "Once deleted: nothing is destroyed before this time."
                format: date-time
                type: string
            type: object
        title: NamespaceRequest
        type: object
    served: true
    storage: true
    subresources:
      status: {}
