{{- $own := list .Release.Namespace }}
{{- $argocd := list (include "lockstep.argocdNamespace" .) }}
{{- $cluster := list "*" }}
{{- $anywhere := ternary $own $cluster .Values.singleNamespace }}
{{- if and .Values.singleNamespace .Values.secretNamespaces }}
{{- fail "with singleNamespace, secretNamespaces must be empty" }}
{{- end }}

{{- range $unit := include "lockstep.units" . | fromJson }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "lockstep.metadata" (list $ .name) }}
  {{- with .accountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}

{{- /* Each grant is (list PURPOSE NAMESPACES RULES). */}}
{{- $grants := list }}
{{- if eq .job "update" }}
  {{- $grants = list
    (list "state" $own (include "lockstep.rules.update.state" .))
    (list "argocd" $argocd (include "lockstep.rules.update.argocd" .))
    (list "applications" .namespaces (include "lockstep.rules.update.applications" .))
    (list "policies" (ternary $cluster list .clusterPolicies) (include "lockstep.rules.policies" .))
    (list "surroundings" (ternary $anywhere list .clusterPolicies) (include "lockstep.rules.surroundings" .))
    (list "pull-secrets" $.Values.secretNamespaces (include "lockstep.rules.pullSecrets" .)) }}
{{- else if eq .job "rotate" }}
  {{- $grants = list
    (list "state" $own (include "lockstep.rules.rotate.state" .))
    (list "workloads" .namespaces (include "lockstep.rules.rotate.workloads" .)) }}
{{- else }}
  {{- $grants = list
    (list "state" (ternary list $own .certManager.enabled) (include "lockstep.rules.admission.state" .))
    (list "configuration" (ternary list $cluster .certManager.enabled) (include "lockstep.rules.admission.configuration" $))
    (list "events" $anywhere (include "lockstep.rules.admission.events" .))
    (list "argocd" $argocd (include "lockstep.rules.admission.argocd" .))
    (list "pull-secrets" (ternary $.Values.secretNamespaces list .workloads) (include "lockstep.rules.pullSecrets" .)) }}
{{- end }}
{{- range $grants }}
{{- include "lockstep.grant" (concat (list $ $unit.name $.Release.Namespace) .) }}
{{- end }}
{{- end }}

{{- $name := print (include "lockstep.name" .) "-presync" }}
{{- range .Values.presync.accounts }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "lockstep.metadata" (list $ $name .namespace) }}
{{- include "lockstep.grant" (list $ $name .namespace "policies" $cluster (include "lockstep.rules.policies" .)) }}
{{- include "lockstep.grant" (list $ $name .namespace "workloads" (.destinations | default $anywhere) (include "lockstep.rules.presync.workloads" .)) }}
{{- include "lockstep.grant" (list $ $name .namespace "argocd" $argocd (include "lockstep.rules.presync.argocd" .)) }}
{{- end }}
