{{- range include "lockstep.units" . | fromJson }}
{{- $volumes := include "lockstep.volumes" (list $ .) | fromYamlArray }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{ toJson .selector }}
  template:
    metadata:
      labels: {{ merge dict .selector .podLabels | toJson }}
      {{- $annotations := deepCopy .podAnnotations }}
      {{- if and $.Values.imageUpdater.config (ne .job "rotate") }}
      {{- $_ := set $annotations "lockstep/config" (toJson $.Values.imageUpdater.config | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      # A Service called "webhook" would set WEBHOOK_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: lockstep
          image: {{ include "lockstep.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "lockstep.args" (list $ .) | nindent 12 }}
          env:
            {{- include "lockstep.env" (list $ .) | trim | nindent 12 }}
          ports:
            - { name: metrics, containerPort: 9090 }
            {{- if eq .job "admission" }}
            - { name: webhook, containerPort: 9443 }
            {{- else if and (eq .job "update") .webhook.enabled }}
            - { name: webhook, containerPort: 8082 }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            {{- range $volumes }}
            - {{ merge (dict "name" .name) .mount | toJson }}
            {{- end }}
            {{- range .volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range concat $volumes .volumes }}
        - {{ omit . "mount" | toJson }}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson .selector }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- if gt (int .replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "lockstep.metadata" (list $ .name) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson .selector }}
{{- end }}
{{- if and (eq .job "update") .webhook.enabled }}
---
apiVersion: v1
kind: Service
{{ include "lockstep.metadata" (list $ (print .name "-webhook")) }}
  {{- with .webhook.serviceAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .webhook.serviceType }}
  selector: {{ toJson .selector }}
  ports:
    - { name: webhook, port: {{ if .webhook.tlsSecret }}443{{ else }}80{{ end }}, targetPort: webhook }
{{- end }}
{{- end }}
