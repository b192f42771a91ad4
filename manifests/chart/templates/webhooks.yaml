{{- /* What every webhook shares, given (list $ path failurePolicy). */ -}}
{{- define "tenure.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: {{ index . 2 }}
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  {{- with $root.Values.webhook.tls.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
  service:
    name: {{ include "tenure.fullname" $root }}-webhook
    namespace: {{ $root.Release.Namespace }}
    port: {{ $root.Values.webhook.service.port }}
    path: {{ index . 1 }}
{{- end -}}

{{- /* The rules for all kinds of tenant, given (list $ operations). */ -}}
{{- define "tenure.tenantRules" -}}
- apiGroups: [tenure.dev]
  apiVersions: [v1alpha1]
  resources: [platformtenants, namespacetenants]
  operations: [{{ index . 1 }}]
{{- if (index . 0).Values.openbao.enabled }}
- apiGroups: [openbao.org]
  apiVersions: [v1alpha1]
  resources: [openbaotenants]
  operations: [{{ index . 1 }}]
{{- end }}
{{- end -}}

{{- $specChanges := "request.operation != 'UPDATE' || object.?spec != oldObject.?spec" -}}
{{- $allowlists := list -}}
{{- range $role, $_ := include "tenure.operatorRoles" . | fromJson -}}
  {{- if .list }}{{ $allowlists = concat $allowlists (list $role .binding) }}{{ end -}}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "tenure.fullname" . }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
  {{- include "tenure.webhookAnnotations" . | nindent 2 }}
webhooks:
  - name: defaults.tenure.dev
    {{- include "tenure.webhook" (list . "/mutate" "Fail") | nindent 4 }}
    rules: {{- include "tenure.tenantRules" (list . "CREATE, UPDATE") | nindent 6 }}
    matchConditions:
      - name: spec-changes
        expression: {{ quote $specChanges }}
  # Puts back a finalizer or record that `kubectl replace` drops. It may fail open, so that
  # finalizer writes pass while Tenure is down.
  - name: finalizer.tenure.dev
    {{- include "tenure.webhook" (list . "/mutate" "Ignore") | nindent 4 }}
    rules: {{- include "tenure.tenantRules" (list . "UPDATE") | nindent 6 }}
    matchConditions:
      - name: by-another
        expression: {{ printf "!(%s)" (include "tenure.byController" .) | quote }}
      - name: same-spec
        expression: object.?spec == oldObject.?spec
  # Changes nothing. It runs here, before the schema, to name a profile's mistakes as a tenant's are
  # named. It may fail open, so that a profile can be applied with the chart and while Tenure is down.
  - name: profiles.tenure.dev
    {{- include "tenure.webhook" (list . "/mutate" "Ignore") | nindent 4 }}
    rules:
      - {apiGroups: [tenure.dev], apiVersions: [v1alpha1], resources: [tenantprofiles], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: spec-changes
        expression: {{ quote $specChanges }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "tenure.fullname" . }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
  {{- include "tenure.webhookAnnotations" . | nindent 2 }}
webhooks:
  - name: tenants.tenure.dev
    {{- include "tenure.webhook" (list . "/validate" "Fail") | nindent 4 }}
    rules:
      {{- include "tenure.tenantRules" (list . "CREATE, UPDATE") | nindent 6 }}
      # Not the namespaced kinds: deleting a namespace must not depend on the webhook.
      - apiGroups: [tenure.dev]
        apiVersions: [v1alpha1]
        resources: [platformtenants]
        operations: [DELETE]
    matchConditions:
      - name: spec-changes
        expression: {{ quote $specChanges }}
  - name: requests.tenure.dev
    {{- include "tenure.webhook" (list . "/validate" "Fail") | nindent 4 }}
    rules:
      - {apiGroups: [tenure.dev], apiVersions: [v1alpha1], resources: [namespacerequests], operations: [CREATE, UPDATE]}
    matchConditions:
      # Changing only the deletionPolicy passes, so that Retain can be set while the webhook is down.
      - name: asks-for-something
        expression: >-
          request.operation == 'CREATE' || object.spec.?quotaPercent != oldObject.spec.?quotaPercent
          || object.spec.?quota != oldObject.spec.?quota || object.spec.?credentials != oldObject.spec.?credentials
          || (has(object.metadata.ownerReferences) && object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences)
  - name: uninstall.tenure.dev
    {{- include "tenure.webhook" (list . "/validate" "Fail") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ toJson .Release.Namespace }}}
    objectSelector:
      matchLabels: {tenure.dev/uninstall-check: "true"}
  {{- with include "tenure.workloadResources" . | fromJsonArray }}
  - name: workloads.tenure.dev
    {{- include "tenure.webhook" (list $ "/validate" "Fail") | nindent 4 }}
    rules:
      {{- range . }}
      - apiGroups: [{{ toJson .group }}]
        apiVersions: [{{ toJson .version }}]
        resources: [{{ toJson .resource }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
    matchConditions:
      # Finalizer writes pass: expressions see only what the generation covers, labels and annotations.
      - name: may-name-other-secrets
        expression: >-
          request.operation == 'CREATE' || !has(object.metadata.generation)
          || object.metadata.generation != oldObject.metadata.generation
          || object.metadata.?labels != oldObject.metadata.?labels
          || object.metadata.?annotations != oldObject.metadata.?annotations
  {{- end }}
  {{- with $allowlists }}
  - name: gate.tenure.dev
    {{- include "tenure.webhook" (list $ "/validate" "Fail") | nindent 4 }}
    rules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: is-an-allowlist
        expression: {{ printf "object.metadata.name in %s" (toJson .) | quote }}
      # Plain narrowing skips the webhook, so that its outage cannot keep access alive.
      - name: may-widen
        expression: >-
          !(object.metadata.name in {{ toJson . }}) || request.operation == 'CREATE'
          || (has(object.subjects) && object.subjects.exists(s, !has(oldObject.subjects) || !(s in oldObject.subjects)))
          || (has(object.rules) && object.rules != null && object.rules.exists(new,
            !has(oldObject.rules) || oldObject.rules == null || !oldObject.rules.exists(old,
              new.verbs == old.verbs && new.?apiGroups == old.?apiGroups && new.?resources == old.?resources
              && (!has(old.resourceNames)
                || (has(new.resourceNames) && new.resourceNames.all(name, name in old.resourceNames))))))
  {{- end }}
