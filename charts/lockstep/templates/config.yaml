{{- with .Values.imageUpdater.config }}
apiVersion: v1
kind: ConfigMap
{{ include "lockstep.metadata" (list $ $.Values.imageUpdater.configMap) }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
