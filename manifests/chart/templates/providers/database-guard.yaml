{{- if .Values.database.enabled }}
{{- $name := printf "%s-guard-database" (include "tenure.fullname" .) }}
# RBAC cannot limit a verb to a prefix, or say what a role may be. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Values.database.namespace | quote }}}
    resourceRules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [secrets]
    - apiGroups: [postgresql.cnpg.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [databases, databaseroles]
  matchConditions:
  - name: the-controller
    expression: >-
      request.userInfo.username ==
      'system:serviceaccount:{{ .Release.Namespace }}:{{ include "tenure.fullname" . }}-controller'
  variables:
  - name: versions
    expression: "[dyn(object), dyn(oldObject)].filter(v, v != null)"
  - name: name
    expression: string(variables.versions[0].metadata.name)
  - name: marks
    expression: variables.versions.map(v, v.metadata.?annotations[?'tenure.dev/owner'].orValue(''))
  - name: spec
    expression: "object == null ? dyn({}) : dyn(object).?spec.orValue({})"
  - name: oldSpec
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})"
  validations:
  - expression: >-
      variables.name.startsWith('tenure-tenant-') &&
      variables.marks.all(m, m == variables.marks[0] && m.startsWith('v1/{{ .Values.installationId }}/'))
    messageExpression: >-
      variables.name + " is not Tenure's: here the controller writes only what is named
      tenure-tenant-SLUG and bears its mark"
    reason: Forbidden
  - expression: >-
      object == null || request.resource.resource != 'secrets' ||
      dyn(object).type == 'kubernetes.io/basic-auth'
    message: here the controller writes only Secrets of type kubernetes.io/basic-auth
    reason: Forbidden
  - expression: >-
      object == null || request.resource.resource == 'secrets' ||
      (variables.spec.cluster.name == {{ .Values.database.cluster | quote }} &&
       'tenure-' + variables.spec.name == variables.name.replace('-', '_').replace('_', '-', 1) &&
       variables.spec.?owner.orValue(variables.spec.name) == variables.spec.name &&
       variables.spec.?passwordSecret.name.orValue(variables.name) == variables.name)
    message: the controller manages only a tenant's own role and database, in the configured Cluster
    reason: Forbidden
  - expression: >-
      ['superuser', 'createdb', 'createrole', 'replication', 'bypassrls', 'inRoles',
       'clientCertificate', 'schemas', 'fdws', 'servers'].all(field,
        !(field in variables.spec) ||
        (field in variables.oldSpec && variables.oldSpec[field] == variables.spec[field]))
    message: the controller gives a tenant's role or database no privilege, membership or schema
    reason: Forbidden
  # An entry that is there already may be an admin's, or one that is no longer allowed.
  - expression: >-
      variables.spec.?extensions.orValue([]).all(entry,
        entry in variables.oldSpec.?extensions.orValue([]) ||
        (entry.name in {{ .Values.database.allowedExtensions | default list | toJson }} &&
         entry.?ensure.orValue('present') == 'present' &&
         entry.all(field, field in ['name', 'ensure'])))
    message: the controller only installs an extension that database.allowedExtensions lists, and drops none
    reason: Forbidden
  - expression: >-
      variables.spec.?template.orValue('template0') == 'template0' ||
      variables.spec.?template.orValue('') == variables.oldSpec.?template.orValue('')
    message: the controller copies a tenant's database only from template0
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
