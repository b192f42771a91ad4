{{- $name := printf "%s-guard-controller" (include "tenure.fullname" .) -}}
{{- $operators := include "tenure.operators" . | fromJson -}}
{{- $workloads := include "tenure.workloadResources" . | fromJsonArray -}}
{{- $tenantRoles := dict -}}
{{- $bindings := dict -}}
{{- $unscoped := list -}}
{{- range $role, $of := include "tenure.operatorRoles" . | fromJson -}}
  {{- $operator := get $operators $of.operator -}}
  {{- $_ := set $bindings $of.binding (list $role $operator.serviceAccount.namespace $operator.serviceAccount.name) -}}
  {{- if not $of.list -}}
    {{- $rules := list -}}
    {{- range $operator.rules -}}
      {{- $rules = append $rules (list .apiGroups .resources .verbs (.resourceNames | default list)) -}}
    {{- end -}}
    {{- $_ = set $tenantRoles $role $rules -}}
  {{- else if and (eq $of.list "writer") $operator.unscopedSecretCreate -}}
    {{- $unscoped = append $unscoped $role -}}
  {{- end -}}
{{- end -}}
{{- $protected := list -}}
{{- range include "tenure.protectedNamespaces" . | fromJsonArray -}}
  {{- $protected = append $protected (ternary (printf "variables.place.startsWith(%s)" (trimSuffix "*" . | toJson)) (printf "variables.place == %s" (toJson .)) (hasSuffix "*" .)) -}}
{{- end -}}
{{- $kinds := include "tenure.objectKinds" . | fromJsonArray -}}
{{- $objects := list -}}
{{- range $kinds -}}{{- $objects = append $objects (printf "%s/%s" .group .resource) -}}{{- end -}}
{{- $pulls := (include "tenure.sharedSecrets" . | fromJson).pulls -}}
# What the controller's account may write, beyond what RBAC can say.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tenure.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, resourcequotas, limitranges, secrets, serviceaccounts, events]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [tenure.dev, openbao.org]
        apiVersions: ["*"]
        resources: [platformtenants, namespacetenants, namespacerequests, openbaotenants]
        operations: [UPDATE]
      {{- range $kinds }}
      - apiGroups: [{{ toJson .group }}]
        apiVersions: ["*"]
        resources: [{{ toJson .resource }}]
        operations: [CREATE, UPDATE, DELETE]
      {{- end }}
      {{- range $workloads }}
      - apiGroups: [{{ toJson .group }}]
        apiVersions: ["*"]
        resources: [{{ toJson .resource }}]
        operations: [DELETE]
      {{- end }}
  matchConditions:
    - name: by-the-controller
      expression: {{ include "tenure.byController" . | quote }}
    {{- if .Values.database.enabled }}
    # The database policy confines those.
    - name: not-a-database-password
      expression: {{ printf "request.resource.group != '' || request.resource.resource != 'secrets' || request.namespace != %s" (toJson .Values.database.namespace) | quote }}
    {{- end }}
    {{- if .Values.storage.enabled }}
    # The chart made this one for the controller to write, though its namespace is protected.
    - name: not-the-isolation-result
      expression: >-
        request.operation != 'UPDATE' || request.resource.group != '' || request.resource.resource != 'configmaps'
        || request.namespace != {{ toJson .Release.Namespace }}
        || request.name != {{ printf "%s-store-isolation" (include "tenure.fullname" .) | toJson }}
    {{- end }}
  variables:
    {{- include "tenure.changedKeys" . | nindent 4 }}
    - name: new
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
    # A custom resource may share its plural with one of Kubernetes' own.
    - name: resource
      expression: >-
        request.resource.group == '' && request.resource.resource == 'serviceaccounts' && request.name == 'default' ? 'defaultaccount'
        : request.resource.group + '/' + request.resource.resource in {{ toJson $objects }} ? 'objects' : request.resource.resource
    - name: written
      expression: "request.operation == 'DELETE' ? '' : variables.resource"
    - name: place
      expression: "variables.resource == 'namespaces' ? request.name : request.namespace"
    - name: isTenant
      expression: variables.resource in ['platformtenants', 'namespacetenants', 'namespacerequests', 'openbaotenants']
    - name: isChild
      expression: variables.resource in ['resourcequotas', 'limitranges', 'secrets', 'networkpolicies', 'roles', 'rolebindings', 'objects']
    - name: claim
      expression: >-
        variables.resource == 'namespaces' ? variables.oldannotations[?'tenure.dev/owner'].orValue('')
        : namespaceObject.metadata.?annotations[?'tenure.dev/owner'].orValue('')
    - name: rules
      expression: "has(variables.new.rules) && variables.new.rules != null ? variables.new.rules : dyn([])"
    # A namespace may be protected after it was claimed, and its tenant must still be able to leave.
    - name: withdraws
      expression: >-
        variables.claim != '' && (request.operation == 'DELETE' ? variables.isChild
        : request.operation == 'UPDATE' && (variables.written == 'namespaces'
          ? size(variables.changedlabels) == 0 && variables.changedannotations.all(key, key == 'tenure.dev/owner')
            && variables.annotations[?'tenure.dev/owner'].orValue('') == variables.claim + '/retained'
          : variables.written in ['roles', 'rolebindings']
            && variables.new.?rules == variables.old.?rules && variables.new.?subjects == variables.old.?subjects))
  validations:
    - expression: variables.resource != 'objects' || request.?namespace.orValue('') != ''
      reason: Forbidden
      message: a profile's objects are never cluster-scoped
    - expression: >-
        variables.resource != 'defaultaccount' || (request.operation == 'UPDATE' && variables.claim != ''
          && size(variables.changedlabels) + size(variables.changedannotations) == 0
          && object.metadata.?finalizers == oldObject.metadata.?finalizers
          && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
          && variables.new.?secrets == variables.old.?secrets
          && variables.new.?automountServiceAccountToken == variables.old.?automountServiceAccountToken
          && variables.new.?imagePullSecrets.orValue([]).map(secret, secret.?name.orValue('')).filter(name, !(name in {{ toJson $pulls }}))
            == variables.old.?imagePullSecrets.orValue([]).map(secret, secret.?name.orValue('')).filter(name, !(name in {{ toJson $pulls }})))
      reason: Forbidden
      message: on a default ServiceAccount, Tenure only adds and removes the chart's pull Secrets, in namespaces that it has claimed
    - expression: variables.isTenant || variables.resource == 'events' || !({{ join " || " $protected }}) || variables.withdraws
      reason: Forbidden
      message: Tenure writes nothing in a protected namespace
    - expression: >-
        !variables.isChild || (variables.claim != ''
          && (oldObject == null || 'tenure.dev/installation' in variables.oldlabels || 'tenure.dev/owner' in variables.oldannotations)
          && (object == null || request.operation == 'UPDATE' || 'tenure.dev/installation' in variables.labels))
      reason: Forbidden
      message: Tenure writes only objects that bear its mark, in namespaces that it has claimed
    - expression: >-
        request.operation != 'DELETE' || variables.isChild
        || variables.claim.matches('^v1/[^/]+/PlatformTenant//[^/]+/[^/]+$')
      reason: Forbidden
      message: Tenure deletes a namespace or a workload only where a PlatformTenant holds the namespace
    - expression: >-
        object == null || !has(object.metadata.ownerReferences)
        || (oldObject != null && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
      reason: Forbidden
      message: Tenure sets no ownerReferences
    - expression: >-
        variables.written != 'namespaces' || ('tenure.dev/owner' in variables.annotations
          && (variables.changedlabels + variables.changedannotations).all(key,
            key in ['kubernetes.io/metadata.name', 'kubernetes.io/description']
            || key.matches('^(pod-security|app|scheduler[.]alpha)[.]kubernetes[.]io/')
            || !key.matches('(^|[.])kubernetes[.]io/')))
      reason: Forbidden
      message: on a namespace, Tenure keeps its claim and sets no kubernetes.io key but those of Pod Security, of apps and of the scheduler, and the description
    - expression: >-
        variables.written != 'roles' || request.name.endsWith('-tenant-secrets-reader') || request.name.endsWith('-tenant-secrets-writer')
        || (oldObject != null && variables.new.?rules == variables.old.?rules)
        || variables.rules.all(rule, dyn([rule.apiGroups, rule.resources, rule.verbs, rule.?resourceNames.orValue([])])
          in dyn({{ toJson $tenantRoles }})[request.name])
      reason: Forbidden
      message: an operator's tenant Role holds only the rules that the chart gives it
    - expression: >-
        variables.written != 'roles' || request.name.endsWith('-tenant-role')
        || (oldObject != null && variables.new.?rules == variables.old.?rules)
        || variables.rules.all(rule, rule.apiGroups == [''] && rule.resources == ['secrets'] && (
          !has(rule.resourceNames) ? rule.verbs == ['create'] && request.name in {{ toJson $unscoped }}
          : request.name.endsWith('-reader') ? rule.verbs == ['get']
          : rule.verbs.all(verb, verb in ['create', 'delete', 'get', 'patch', 'update'])
            && !rule.resourceNames.exists(name, name.startsWith('tenure-'))))
      reason: Forbidden
      message: an allowlist Role reaches Secrets only by name, and writes none of Tenure's
    - expression: >-
        variables.written != 'rolebindings' || (oldObject != null && variables.new.?subjects == variables.old.?subjects)
        || (request.name in dyn({{ toJson $bindings }})
          ? variables.new.roleRef.kind == 'Role' && variables.new.?subjects.orValue([]).all(subject,
            subject.kind == 'ServiceAccount'
            && dyn([variables.new.roleRef.name, subject['namespace'], subject.name]) == dyn({{ toJson $bindings }})[request.name])
          : variables.new.roleRef.kind == 'ClusterRole'
            && variables.new.roleRef.name in {{ append .Values.ownerClusterRoles "view" | uniq | toJson }}
            && !variables.new.?subjects.orValue([]).exists(subject, subject.name == request.userInfo.username
              || (subject.kind == 'ServiceAccount' && subject.name == {{ printf "%s-controller" (include "tenure.fullname" .) | toJson }})))
      reason: Forbidden
      message: Tenure binds an operator's Role only to that operator, and an owner role never to itself
    # The token controller would fill in a Secret of another type. An owner's forgery can have any,
    # and loses its finalizers once it is deleted.
    - expression: >-
        variables.written != 'secrets' || variables.new.type == 'Opaque'
        || (variables.new.type == 'kubernetes.io/dockerconfigjson' && request.name.startsWith('tenure-shared-'))
        || (oldObject != null && has(oldObject.metadata.deletionTimestamp) && !has(object.metadata.finalizers))
      reason: Forbidden
      message: Tenure writes only Opaque Secrets, and copies of pull Secrets
    - expression: "!variables.isTenant || variables.new.?spec == variables.old.?spec"
      reason: Forbidden
      message: Tenure never changes a tenant's spec
    - expression: variables.written != 'events' || variables.new.involvedObject.kind in ['PlatformTenant', 'NamespaceTenant', 'NamespaceRequest', 'OpenBaoTenant']
      reason: Forbidden
      message: Tenure writes Events only about tenants
---
{{ include "tenure.policyBinding" (list . $name) }}
