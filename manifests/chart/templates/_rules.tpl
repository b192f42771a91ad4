{{/* What configuration, RBAC, webhooks and guards must agree on. Each gives JSON. */}}

{{/* The workload operators by name, with the preset added and each workload's plural filled in. */}}
{{- define "tenure.operators" -}}
{{- $operators := deepCopy .Values.workloadOperators -}}
{{- if .Values.openbao.enabled -}}
  {{- if hasKey $operators "openbao-operator" -}}
    {{- fail "workloadOperators.openbao-operator: openbao.enabled defines it too; remove one" -}}
  {{- end -}}
  {{- $preset := .Files.Get "presets/openbao.yaml" | fromYaml -}}
  {{- $_ := set $preset "serviceAccount" .Values.openbao.serviceAccount -}}
  {{- $own := printf "%s-openbao-secrets" (include "tenure.fullname" .) -}}
  {{- $_ = set $preset "requiredPolicies" (prepend .Values.openbao.requiredPolicies $own) -}}
  {{- $_ = set $operators "openbao-operator" $preset -}}
{{- end -}}
{{- range $name, $operator := $operators -}}
  {{- include "tenure.checkOperator" (dict "name" $name "operator" $operator) -}}
  {{- range $operator.workloads -}}
    {{- $_ := set . "resource" (include "tenure.plural" .) -}}
  {{- end -}}
{{- end -}}
{{- toJson $operators -}}
{{- end -}}

{{/* The resource of a {kind, resource}, as text. */}}
{{- define "tenure.plural" -}}
{{- $stem := regexReplaceAll "([^aeiou])y$" (regexReplaceAll "(s|x|z|ch|sh)$" (lower .kind) "${1}e") "${1}ie" -}}
{{- .resource | default (printf "%ss" $stem) -}}
{{- end -}}

{{/* RBAC is rendered from these rules, so a bad one must stop the render, not only the binaries. */}}
{{- define "tenure.checkOperator" -}}
{{- $at := printf "workloadOperators.%s" .name -}}
{{- if eq .name "tenure" -}}{{- fail (printf "%s: that name is reserved; choose another" $at) -}}{{- end -}}
{{- range $i, $rule := .operator.rules -}}
  {{- range concat ($rule.apiGroups | default list) ($rule.resources | default list) ($rule.verbs | default list) -}}
    {{- if or (contains "*" .) (has . (list "secrets" "bind" "escalate" "impersonate")) -}}
      {{- fail (printf "%s.rules[%d]: %q is not allowed; a tenant Role has no Secrets, wildcards, bind, escalate or impersonate" $at $i .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $i, $workload := .operator.workloads -}}
  {{- if not (regexMatch "^[^/]+\\.[^/]+/[^/]+$" $workload.apiVersion) -}}
    {{- fail (printf "%s.workloads[%d].apiVersion: %q is built in; name a custom resource" $at $i $workload.apiVersion) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Every workload kind, as {group, version, resource}. */}}
{{- define "tenure.workloadResources" -}}
{{- $found := list -}}
{{- range include "tenure.operators" . | fromJson -}}
  {{- range .workloads -}}
    {{- $found = append $found (dict "group" (dir .apiVersion) "version" (base .apiVersion) "resource" .resource) -}}
  {{- end -}}
{{- end -}}
{{- uniq $found | toJson -}}
{{- end -}}

{{/* Each provider's key in the values, and the Secret that it writes in a tenant's namespace. */}}
{{- define "tenure.providers" -}}
{{- dict "identity" "" "storage" "tenure-storage" "database" "tenure-database" | toJson -}}
{{- end -}}

{{/* Names, and prefixes that end in a star. */}}
{{- define "tenure.protectedNamespaces" -}}
{{- $names := concat (list .Release.Namespace "default" "kube-*" "openshift*") .Values.protectedNamespaces -}}
{{- range $key, $_ := include "tenure.providers" . | fromJson -}}
  {{- $provider := get $.Values $key -}}
  {{- if $provider.enabled -}}{{- $names = append $names $provider.namespace -}}{{- end -}}
{{- end -}}
{{- range include "tenure.operators" . | fromJson -}}
  {{- $names = append $names .serviceAccount.namespace -}}
{{- end -}}
{{- $names | compact | uniq | toJson -}}
{{- end -}}

{{/* Each Role that the controller may write: the operator that it is for, and its binding's name. */}}
{{- define "tenure.operatorRoles" -}}
{{- $roles := dict -}}
{{- range $name, $_ := include "tenure.operators" . | fromJson -}}
  {{- $_ := set $roles (printf "%s-tenant-role" $name) (dict "operator" $name "binding" (printf "%s-tenant-rolebinding" $name)) -}}
  {{- range list "reader" "writer" -}}
    {{- $role := printf "%s-tenant-secrets-%s" $name . -}}
    {{- $_ := set $roles $role (dict "operator" $name "binding" (printf "%s-rolebinding" $role) "list" .) -}}
  {{- end -}}
{{- end -}}
{{- toJson $roles -}}
{{- end -}}

{{/* `helm upgrade --reuse-values` from a release without this value leaves it out. */}}
{{- define "tenure.canSuspend" -}}
{{- (.Values.suspension | default dict).enabled | default false -}}
{{- end -}}

{{/* By group, the workloads that the controller wakes after a suspension. */}}
{{- define "tenure.wokenResources" -}}
{{- dict "" (list "replicationcontrollers") "apps" (list "replicasets" "statefulsets" "daemonsets") "batch" (list "jobs" "cronjobs") | toJson -}}
{{- end -}}

{{/* CEL fragments. The controller's canary counts as somebody else's write, to prove that a guard denies. */}}
{{- define "tenure.byController" -}}
request.userInfo.username == {{ printf "system:serviceaccount:%s:%s-controller" .Release.Namespace (include "tenure.fullname" .) | toJson }}
{{- end -}}

{{- define "tenure.byStranger" -}}
!({{ include "tenure.byController" . }}) || (object != null && has(object.metadata.annotations) && 'tenure.dev/canary' in object.metadata.annotations)
{{- end -}}

{{- define "tenure.mayRestore" -}}
authorizer.group('tenure.dev').resource('platformtenants').check('restore').allowed()
{{- end -}}

{{/* The binding of a policy, given (list $ name). */}}
{{- define "tenure.policyBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ index . 1 }}
  labels: {{- include "tenure.labels" (index . 0) | nindent 4 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
{{- end -}}

{{/* Policy variables: the keys of the labels and annotations that a request adds, changes or removes. */}}
{{- define "tenure.changedKeys" -}}
{{- range list "labels" "annotations" }}
- name: {{ . }}
  expression: "dyn(object != null && has(object.metadata.{{ . }}) ? object.metadata.{{ . }} : {})"
- name: old{{ . }}
  expression: "dyn(oldObject != null && has(oldObject.metadata.{{ . }}) ? oldObject.metadata.{{ . }} : {})"
- name: changed{{ . }}
  expression: >-
    variables.{{ . }}.filter(key, !(key in variables.old{{ . }}) || variables.old{{ . }}[key] != variables.{{ . }}[key])
    + variables.old{{ . }}.filter(key, !(key in variables.{{ . }}))
{{- end }}
{{- end -}}
