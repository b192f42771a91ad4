# All that the worker may do. The other commands need no access to Kubernetes.
apiVersion: v1
kind: Namespace
metadata:
  name: tenure-lifecycle
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenure-lifecycle
  namespace: tenure-lifecycle
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenure-lifecycle
rules:
- apiGroups: [tenure.dev]
  resources: [platformtenants]
  # Add `adopt` to let requests take over retained or existing resources.
  verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenure-lifecycle
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenure-lifecycle}
subjects:
- {kind: ServiceAccount, name: tenure-lifecycle, namespace: tenure-lifecycle}
