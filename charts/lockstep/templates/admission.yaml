{{- with (include "lockstep.units" . | fromJson).admission }}
{{- $unit := . }}
{{- $changes := "has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)" }}
apiVersion: v1
kind: Service
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  selector: {{ toJson .selector }}
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "lockstep.metadata" (list $ (include "lockstep.webhookConfiguration" $) "") }}
  {{- if .certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ .name }}
  {{- end }}
webhooks:
  {{- range $subject := ternary (list "applications" "workloads") (list "applications") .workloads }}
  - name: {{ $subject }}.lockstep.dev
    clientConfig:
      service: { namespace: {{ quote $.Release.Namespace }}, name: {{ $unit.name }}, path: /validate, port: 443 }
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    {{- if $.Values.singleNamespace }}
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ quote $.Release.Namespace }} }
    {{- else if eq $subject "workloads" }}
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ quote $.Release.Namespace }}] }
    {{- end }}
    matchConditions:
      - { name: spec-changes, expression: {{ toJson $changes }} }
    {{- if eq $subject "workloads" }}
      - name: not-from-kubernetes
        expression: "!request.userInfo.username.startsWith('system:serviceaccount:kube-system:')"
    rules:
      - { apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE] }
      - { apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE] }
      - { apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [rollouts], operations: [CREATE, UPDATE] }
    {{- else }}
    rules:
      - { apiGroups: [argoproj.io], apiVersions: [v1alpha1], resources: [applications, applicationsets], operations: [CREATE, UPDATE] }
    {{- end }}
  {{- end }}
---
{{- if .certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  secretName: {{ .name }}-certificate
  dnsNames: [{{ .name }}.{{ $.Release.Namespace }}.svc]
  issuerRef: {{ .certManager.issuerRef | default (dict "kind" "Issuer" "name" .name) | toJson }}
{{- if not .certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  selfSigned: {}
{{- end }}
{{- else }}
# Lockstep fills it, and so needs no right to create Secrets.
apiVersion: v1
kind: Secret
{{ include "lockstep.metadata" (list $ (print .name "-tls")) }}
{{- end }}
{{- if .allowFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  podSelector:
    matchLabels: {{ toJson .selector }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: metrics }]
    - ports: [{ port: webhook }]
      from:
        {{- range .allowFrom }}
        - ipBlock: { cidr: {{ quote . }} }
        {{- end }}
{{- end }}
{{- end }}
