{{/* Short enough that the longest suffix still fits a Service's name. */}}
{{- define "lockstep.name" -}}
{{- ternary .Release.Name (print .Release.Name "-lockstep") (contains "lockstep" .Release.Name) | trunc 32 | trimSuffix "-" -}}
{{- end }}

{{- define "lockstep.argocdNamespace" -}}
{{- ternary .Release.Namespace .Values.argocdNamespace .Values.singleNamespace -}}
{{- end }}

{{- define "lockstep.webhookConfiguration" -}}
{{- include "lockstep.name" . }}.{{ .Release.Namespace -}}
{{- end }}

{{- define "lockstep.image" -}}
{{- with .Values.image -}}
{{ required "image.repository is required: build the Dockerfile, and push it to your registry" .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end }}

{{- define "lockstep.labels" -}}
app.kubernetes.io/name: lockstep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ NAME [NAMESPACE]). An empty namespace makes it cluster-wide. */}}
{{- define "lockstep.metadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ index . 1 | quote }}
  {{- with ternary (last .) $.Release.Namespace (eq (len .) 3) }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "lockstep.labels" $ | nindent 4 }}
{{- end }}

{{/*
A unit is one Deployment: an enabled job, or one shard of it. It holds the values of `pods`, of its job and of its
shard, with `job`, its full `name`, the `selector` of its pods, and the `namespaces` that it works in ("*" for all).
*/}}
{{- define "lockstep.units" -}}
{{- $units := dict }}
{{- range $job := list "update" "rotate" "admission" }}
  {{- $values := index $.Values $job }}
  {{- range $shard := ternary ($values.shards | default (list dict)) list $values.enabled }}
    {{- $unit := dict }}
    {{- range $layer := list $.Values.pods $values $shard }}
      {{- range $key, $value := $layer }}{{ $_ := set $unit $key $value }}{{ end }}
    {{- end }}
    {{- $component := list $job $shard.name | compact | join "-" }}
    {{- if hasKey $units $component }}{{ fail (printf "%s.shards has the name %s twice" $job $shard.name) }}{{ end }}
    {{- if and $.Values.singleNamespace (or $unit.namespaces $unit.namespaceSelector) }}
      {{- fail (printf "with singleNamespace, %s takes no namespaces or namespaceSelector" $job) }}
    {{- end }}
    {{- if and $unit.namespaces $unit.namespaceSelector }}
      {{- fail (printf "give %s namespaces or a namespaceSelector, not both" $component) }}
    {{- end }}
    {{- $usual := ternary (include "lockstep.argocdNamespace" $) "*" (or (eq $job "update") $.Values.singleNamespace) }}
    {{- $_ := set $unit "namespaces" ($unit.namespaces | default (list $usual)) }}
    {{- $_ := set $unit "job" $job }}
    {{- $_ := set $unit "name" (print (include "lockstep.name" $) "-" $component) }}
    {{- $_ := set $unit "selector" (dict "app.kubernetes.io/name" "lockstep" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $component) }}
    {{- range $other := $units }}{{ include "lockstep.refuseOverlap" (list $unit $other) }}{{ end }}
    {{- $_ := set $units $component $unit }}
  {{- end }}
{{- end }}
{{- toJson $units }}
{{- end }}

{{/* Two shards that plainly cover the same objects would both write. Different selectors are taken on trust. */}}
{{- define "lockstep.refuseOverlap" -}}
{{- $a := first . }}{{ $b := last . }}
{{- $selectors := list ($a.labelSelector | default $a.namespaceSelector) ($b.labelSelector | default $b.namespaceSelector) }}
{{- $both := concat $a.namespaces $b.namespaces }}
{{- $share := or (has "*" $both) (lt (len (uniq $both)) (len $both)) }}
{{- if and (eq $a.job $b.job) $share (lt (len (uniq (compact $selectors))) 2) }}
  {{- fail (printf "the shards %s and %s overlap: give them different namespaces, or each its own selector" $b.name $a.name) }}
{{- end }}
{{- end }}
