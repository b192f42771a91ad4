{{/* What profiles may put in every namespace. Each gives JSON. RBAC is rendered from these, so a bad entry stops the render. */}}

{{/* The chart's objectKinds, as {apiVersion, kind, resource, group}. */}}
{{- define "tenure.objectKinds" -}}
{{- /* Of Kubernetes' own kinds, only these are namespaced, grant nothing, hold no data and run no pods. */ -}}
{{- $harmless := list "/configmaps" "/serviceaccounts" "/services" "networking.k8s.io/networkpolicies" "networking.k8s.io/ingresses" "policy/poddisruptionbudgets" "autoscaling/horizontalpodautoscalers" "resource.k8s.io/resourceclaimtemplates" -}}
{{- $builtIn := "^([^.]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|networking|node|rbac.authorization|resource|scheduling|storage|storagemigration|[a-z]+.apiserver).k8s.io)$" -}}
{{- $barred := list "openbao.org/openbaotenants" "gateway.networking.k8s.io/gatewayclasses" -}}
{{- range include "tenure.workloadResources" . | fromJsonArray -}}
  {{- $barred = append $barred (printf "%s/%s" .group .resource) -}}
{{- end -}}
{{- $kinds := list -}}
{{- $seen := list -}}
{{- range $i, $kind := .Values.objectKinds -}}
  {{- $at := printf "objectKinds[%d]: %s %s" $i .apiVersion .kind -}}
  {{- $group := ternary (dir .apiVersion) "" (contains "/" .apiVersion) -}}
  {{- $resource := include "tenure.plural" . -}}
  {{- $id := printf "%s/%s" $group $resource -}}
  {{- if and (regexMatch $builtIn $group) (not (has $id $harmless)) -}}
    {{- fail (printf "%s is cluster-scoped, grants access, holds data, limits use or runs pods; of Kubernetes' own kinds use ConfigMap, ServiceAccount, Service, NetworkPolicy, Ingress, PodDisruptionBudget, HorizontalPodAutoscaler or ResourceClaimTemplate, and sharedSecrets for a Secret" $at) -}}
  {{- end -}}
  {{- if or (has $id $barred) (has $group (list "tenure.dev" "postgresql.cnpg.io")) -}}
    {{- fail (printf "%s is a tenant, is cluster-scoped, holds data or runs pods; remove it" $at) -}}
  {{- end -}}
  {{- /* Only a render that can read the cluster sees this. The controller's guard refuses the write anyway. */ -}}
  {{- if and (not (has $id $harmless)) (eq "Cluster" (dig "spec" "scope" "" (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%s.%s" $resource $group)))) -}}
    {{- fail (printf "%s is cluster-scoped; remove it" $at) -}}
  {{- end -}}
  {{- if has $id $seen -}}{{- fail (printf "%s is listed twice; keep one version" $at) -}}{{- end -}}
  {{- $seen = append $seen $id -}}
  {{- $kinds = append $kinds (dict "apiVersion" .apiVersion "kind" .kind "resource" $resource "group" $group) -}}
{{- end -}}
{{- toJson $kinds -}}
{{- end -}}

{{/* The names of the shared Secrets: {sources, copies, pulls}, where pulls are the copies with imagePull. */}}
{{- define "tenure.sharedSecrets" -}}
{{- $own := list (printf "%s-ca" (include "tenure.fullname" .)) (include "tenure.tlsSecretName" .) -}}
{{- range $key, $_ := include "tenure.providers" . | fromJson -}}
  {{- $own = append $own (get $.Values $key).existingSecret -}}
{{- end -}}
{{- $own = concat $own (include "tenure.portalSecrets" . | fromJson | values) -}}
{{- $sources := list -}}
{{- $copies := list -}}
{{- $pulls := list -}}
{{- range $i, $secret := .Values.sharedSecrets -}}
  {{- if has .name $own -}}
    {{- fail (printf "sharedSecrets[%d]: %q holds Tenure's own credentials, which must never reach a tenant; remove it" $i .name) -}}
  {{- end -}}
  {{- if has .name $sources -}}{{- fail (printf "sharedSecrets[%d]: %q is listed twice; keep one" $i .name) -}}{{- end -}}
  {{- $sources = append $sources .name -}}
  {{- $copies = append $copies (printf "tenure-shared-%s" .name) -}}
  {{- if .imagePull -}}{{- $pulls = append $pulls (last $copies) -}}{{- end -}}
{{- end -}}
{{- dict "sources" $sources "copies" $copies "pulls" $pulls | toJson -}}
{{- end -}}

{{/* As text: the API version of the MutatingAdmissionPolicy that fills in node selectors, if there is to be one. */}}
{{- define "tenure.mutatingPolicyVersion" -}}
{{- $found := "" -}}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) -}}{{- $found = . -}}{{- end -}}
{{- end -}}
{{- if eq (.Values.fillNodeSelector | default "auto") "auto" -}}{{- $found -}}{{- end -}}
{{- end -}}

{{- define "tenure.hasPodNodeSelector" -}}
{{- eq (.Values.fillNodeSelector | default "auto") "PodNodeSelector" -}}
{{- end -}}

{{- define "tenure.fillsNodeSelector" -}}
{{- or (eq (include "tenure.hasPodNodeSelector" .) "true") (ne (include "tenure.mutatingPolicyVersion" .) "") -}}
{{- end -}}
