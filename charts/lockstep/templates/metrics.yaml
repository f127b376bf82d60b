{{- $name := include "lockstep.name" . }}
{{- $release := dict "app.kubernetes.io/name" "lockstep" "app.kubernetes.io/instance" .Release.Name }}
{{- $labels := merge (include "lockstep.labels" . | fromYaml) .Values.metrics.labels }}
apiVersion: v1
kind: Service
{{ include "lockstep.metadata" (list . (print $name "-metrics")) }}
spec:
  clusterIP: None
  # A pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector: {{ toJson $release }}
  ports:
    - { name: metrics, port: 9090, targetPort: metrics }
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: { name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, labels: {{ toJson $labels }} }
spec:
  selector:
    matchLabels: {{ toJson $release }}
  podTargetLabels: [app.kubernetes.io/component]
  endpoints:
    # A finding's `namespace` is that of its object.
    - { port: metrics, honorLabels: true }
{{- end }}
{{- if .Values.metrics.alerts }}
{{- $ours := printf "job=%q" (print $name "-metrics") }}
{{- $alerts := list
  (list "Down" "10m" (printf "up{%s} == 0 or absent(up{%s})" $ours $ours) "A Lockstep pod does not answer.")
  (list "HasNoLeader" "5m" (printf "max by (namespace, app_kubernetes_io_component) (lockstep_leader{%s}) == 0" $ours) "No replica of a job holds its Lease, so the job does nothing.")
  (list "Paused" "4h" (printf "max(lockstep_paused{%s}) == 1" $ours) "The pause switch is still on.")
  (list "RestartStuck" "15m" (printf "lockstep_restarts_pending{%s,state=~\"halted|held\"} > 0" $ours) "A restart is halted or held back, so pods keep an old value.")
  (list "NamespaceFailing" "15m" (printf "lockstep_namespaces_failing{%s} > 0" $ours) "The rotate job fails in a namespace.")
  (list "Findings" "30m" (printf "sum by (namespace, code) (lockstep_findings{%s,severity=~\"error|unknown\"}) > 0" $ours) "A finding stands. The status page has its fix.")
  (list "FindingsUndelivered" "30m" (printf "lockstep_findings_undelivered{%s} > 0" $ours) "Findings do not reach an outlet.")
  (list "AdmissionIncomplete" "15m" (printf "sum by (reason) (rate(lockstep_admission_incomplete_total{%s}[10m])) > 0" $ours) "Edits pass without being judged.")
  (list "AdmissionCertificateExpires" "1h" (printf "(lockstep_admission_certificate_expiry_timestamp_seconds{%s} > 0) - time() < 7 * 86400" $ours) "The webhook's certificate ends within a week.") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: { name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, labels: {{ toJson $labels }} }
spec:
  groups:
    - name: lockstep
      rules:
        {{- range $alerts }}
        - alert: Lockstep{{ index . 0 }}
          for: {{ index . 1 }}
          expr: {{ index . 2 | quote }}
          labels: { severity: warning }
          annotations: { summary: {{ index . 3 | quote }} }
        {{- end }}
{{- end }}
