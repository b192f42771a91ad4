# A DNS label that is part of every ownership mark. Give each cluster that shares a Keycloak
# realm, S3 account or PostgreSQL server its own, and never change it once tenants exist.
installationId: default
# An upgrade that changes installationId is refused while a namespace bears the old one, unless
# this names the old one.
abandonInstallationId: ""

# A tenant's namespace is this prefix and its slug.
namespacePrefix: tenant-

# Namespaces that no tenant may claim: names, or prefixes ending in *. The install's own,
# default, kube-*, openshift* and those of providers and workload operators always are.
protectedNamespaces: []

# Namespaces whose NamespaceTenants may target others and set quota. Empty: the install's.
trustedNamespaces: []

# The ClusterRoles that a profile may give to owners. Tenure can bind no others.
ownerClusterRoles: [admin, edit, view]

# With more tenants than this terminating at once, each is held until confirmed or retained.
maxConcurrentDeletions: 10

# Lets tenants be suspended. The controller may then list pods and workloads, and delete the pods
# of suspended tenants. See docs/suspension.md.
suspension:
  enabled: false

# The TenantProfile named `default`.
defaultProfile:
  enabled: true
  # TenantProfile spec keys, replacing the shipped ones key by key. `selfService: false` removes that one.
  spec: {}

# The kinds that a profile's `objects` may have, each as {apiVersion, kind}. The controller may then
# read every object of those kinds. See docs/fleet-policy.md.
objectKinds: []

# Secrets in the install's namespace that profiles may have copied, each as {name, imagePull}.
sharedSecrets: []

# How a profile's requiredNodeSelector reaches pods that lack it. auto: by a MutatingAdmissionPolicy,
# where the cluster has those. PodNodeSelector: the API server runs that plugin. never: authors write it.
fillNodeSelector: auto

# The annotations that a tenant's people may set on Tenure's Secrets. List none that makes a tool
# copy or fill a Secret.
ownerSecretAnnotations: [reloader.stakater.com/match, reloader.stakater.com/ignore]

# Other operators that work inside tenant namespaces, by name. See docs/operators.md.
workloadOperators: {}

# A ready-made workload operator for the OpenBao Operator.
openbao:
  enabled: false
  serviceAccount:
    namespace: openbao-operator-system
    name: openbao-operator-controller
  # ValidatingAdmissionPolicies that must be in force, beyond the preset's own.
  requiredPolicies: []
  # The profile that OpenBaoTenants get.
  profile: default

image:
  # Build it with `make image`, push it to your registry, and name it here.
  repository: tenure
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:…; wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of pull Secrets in the install's namespace.
  pullSecrets: []

log:
  # json or text.
  format: json
  # A RUST_LOG filter.
  level: info

webhook:
  replicas: 2
  # How long the API server waits for an answer.
  timeoutSeconds: 10
  # How long a stopping replica keeps serving, so that it leaves the Service first.
  drainSeconds: 5
  port: 8443
  metricsPort: 8080
  # For control planes that cannot reach the pod network. Not allowed under `restricted`.
  hostNetwork: false
  service:
    port: 443
    # The host of a webhook that runs outside the cluster.
    externalName: ""
  tls:
    # managed: the replicas keep their own CA. certManager: cert-manager issues the certificate.
    # secret: you supply secretName and caBundle.
    mode: managed
    # A kubernetes.io/tls Secret. Required for `secret`; optional for `certManager`.
    secretName: ""
    # The PEM certificates that the API server is to trust, for `secret`.
    caBundle: ""
    # 30 days. Renewed at two thirds.
    certificateLifetimeSeconds: 2592000
    # A year. Rotated at two thirds.
    caLifetimeSeconds: 31536000
    # For `certManager`: {name, kind, group}. Empty: a private CA, made by cert-manager.
    issuerRef: {}
  # Rendered only with two replicas or more, so that it never blocks a node drain.
  podDisruptionBudget:
    enabled: true
  resources:
    requests: {cpu: 25m, memory: 48Mi}
    limits: {memory: 256Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: spread over nodes and zones where possible.
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  extraEnv: []

controller:
  # One leads; the others stand by.
  replicas: 2
  # Tenants reconciled at once.
  concurrency: 16
  # How long a dead leader keeps the Lease.
  leaseSeconds: 15
  # A deletion counts as stuck this long after its purgeAfter.
  stuckAfterSeconds: 600
  metricsPort: 8080
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: spread over nodes and zones where possible.
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  extraEnv: []

# The HTTP API and the administration workspace. It needs identity.enabled, and is read-only
# without the worker. See docs/portal.md.
portal:
  enabled: false
  # Where browsers reach it, such as https://tenure.example. It serves plain HTTP: end TLS in front of it.
  url: ""
  replicas: 2
  port: 8000
  metricsPort: 8080
  # How long a stopping replica keeps serving, so that it leaves the Service first.
  drainSeconds: 5
  # For each person, at each replica.
  requestsPerMinute: 1200
  oidc:
    # A confidential client in identity.realm.
    clientId: tenure-portal
    # Key: clientSecret. It may also hold Keycloak's `ca.crt`.
    existingSecret: ""
    # The audiences that a bearer token may have, besides clientId.
    audiences: []
    # These three must be the API server's, or RBAC is asked about somebody else.
    usernameClaim: preferred_username
    usernamePrefix: "oidc:"
    groupsClaim: groups
  # What goes into the kubeconfigs that people download.
  kubeconfig:
    # The API server as people reach it. Empty: as the portal does.
    server: ""
    clientId: kubernetes
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: spread over nodes and zones where possible.
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  extraEnv: []

# Carries out the requests in the registry, as Temporal workflows. It needs `registry` and `temporal`.
worker:
  enabled: false
  replicas: 2
  metricsPort: 8080
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: spread over nodes and zones where possible.
  topologySpreadConstraints: []
  podAnnotations: {}
  podLabels: {}
  extraEnv: []

# The PostgreSQL database in which the portal and the worker keep requests and their history.
registry:
  # Names Temporal's task queue, and labels the registry's tenants. Never change it once it has any.
  name: tenure-lifecycle
  # Key: url. A `ca.crt` in it is mounted for sslrootcert=/etc/tenure/registry/ca.crt.
  existingSecret: ""

temporal:
  # HOST:PORT of the frontend.
  address: ""
  namespace: default
  tls: false
  # Optional, and only with tls. Keys, each optional: apiKey, ca.crt, and tls.crt with tls.key.
  existingSecret: ""

# The providers. See docs/providers.md. Each `existingSecret` is in the install's namespace and
# may also hold `ca.crt`. Each `namespace` is where the provider runs, and is protected.

# Keycloak.
identity:
  enabled: false
  url: ""
  realm: ""
  clientId: tenure
  # Key: clientSecret.
  existingSecret: ""
  namespace: ""
  # The API server's OIDC groups prefix.
  groupsPrefix: "oidc:"
  timeoutSeconds: 10
  concurrency: 4
  resyncSeconds: 600

# S3. See docs/storage.md.
storage:
  enabled: false
  endpoint: ""
  # The endpoint that tenants are given, where it differs.
  tenantEndpoint: ""
  iamEndpoint: ""
  stsEndpoint: ""
  region: us-east-1
  pathStyle: true
  bucketPrefix: ""
  # How tenants get their keys: rgw (Ceph), iam, sts or none.
  credentials: iam
  # How an IAM user gets its policy: managed (AWS, SeaweedFS) or inline (a Ceph account).
  iamPolicy: managed
  # The ARN of a policy that bounds every IAM user that Tenure makes.
  permissionsBoundary: ""
  stsRoleArn: ""
  # At most the role's maximum session duration, which is 3600 unless you raise it.
  stsDurationSeconds: 43200
  # Leaves AWS_ENDPOINT_URL, which redirects every AWS service, out of tenants' Secrets.
  omitGenericEndpoint: false
  # How often Tenure checks that the store isolates tenants. 0 turns the check off.
  isolationCheckSeconds: 86400
  # Issues no new keys unless the store has passed that check.
  requireIsolation: false
  # Keys: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY.
  existingSecret: ""
  namespace: ""
  timeoutSeconds: 10
  concurrency: 4
  resyncSeconds: 600

# PostgreSQL, through a CloudNativePG Cluster.
database:
  enabled: false
  cluster: ""
  namespace: ""
  host: ""
  port: 5432
  # disable, require or verify-full.
  sslMode: require
  # The extensions that a tenant may ask for, such as vector. A superuser installs them, and the
  # Cluster's image must have their files.
  allowedExtensions: []
  # Keys: username, password. A login that reads the catalog. Grant it pg_signal_backend.
  existingSecret: ""
  timeoutSeconds: 10
  concurrency: 4
  resyncSeconds: 600

# What each PlatformTenant uses: sizes in its status, and metrics that name it. See docs/usage.md.
usage:
  enabled: false
  # The keys of the tenants' labels that each of those metrics carries, for chargeback.
  tenantLabels: []
  # The mean time between two measurements of a tenant's buckets, or of its database.
  intervalSeconds: 300

# Objects for the Prometheus Operator, whose CRDs must exist.
monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
