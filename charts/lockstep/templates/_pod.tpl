{{/* These take (list $ UNIT), and give YAML lists. */}}

{{- define "lockstep.args" -}}
{{- $ := first . }}{{ $unit := last . }}
{{- $args := list "controller" (print "--jobs=" $unit.job) }}
{{- if ne $unit.job "admission" }}
  {{- $args = append $args (print "--leader-election-id=" $unit.name) }}
  {{- range $.Values.notifications.outlets }}
    {{- $args = append $args (printf "--notify-%s-url-file=/app/notifications/%s" . .) }}
  {{- end }}
{{- end }}
{{- if ne $unit.job "rotate" }}
  {{- $args = concat $args (list (print "--argocd-namespace=" (include "lockstep.argocdNamespace" $)) "--cache-dir=/cache") }}
{{- end }}
{{- concat $args (include (print "lockstep.args." $unit.job) . | fromYamlArray) $unit.args | toYaml }}
{{- end }}

{{- define "lockstep.args.update" }}
{{- with last . }}
- {{ print "--watch-namespaces=" (join "," .namespaces) | quote }}
{{- with .labelSelector }}
- {{ print "--match-application-label=" . | quote }}
{{- end }}
{{- if not .clusterPolicies }}
- --no-cluster-policies
{{- end }}
{{- if .webhook.enabled }}
- --enable-webhook
- --webhook-port=8082
- --webhook-secrets-dir=/app/webhook-secrets
{{- if .webhook.tlsSecret }}
- --webhook-cert-file=/app/serving/tls.crt
- --webhook-key-file=/app/serving/tls.key
{{- else }}
- --disable-tls
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "lockstep.args.rotate" }}
{{- with last . }}
{{- if not (has "*" .namespaces) }}
- --namespaces={{ join "," .namespaces }}
{{- end }}
{{- with .namespaceSelector }}
- {{ print "--namespace-selector=" . | quote }}
{{- end }}
{{- if not .jobs }}
- --ignored-workload-types=jobs,cronjobs
{{- end }}
{{- if not .rollouts }}
- --is-Argo-Rollouts=false
{{- end }}
{{- if .csi }}
- --enable-csi-integration
{{- end }}
{{- end }}
{{- end }}

{{- define "lockstep.args.admission" }}
{{- $ := first . }}
{{- with last . }}
- --admission-warn-users=system:serviceaccount:{{ $.Release.Namespace }}:{{ include "lockstep.name" $ }}-update*
{{- if .warnOnly }}
- --admission-warn-only
{{- end }}
{{- if .certManager.enabled }}
- --admission-cert-file=/app/serving/tls.crt
- --admission-key-file=/app/serving/tls.key
{{- else }}
- --admission-configuration={{ include "lockstep.webhookConfiguration" $ }}
- --admission-secret={{ .name }}-tls
{{- end }}
{{- end }}
{{- end }}

{{/* Namespaces and the webhook's address are not taken from the ConfigMap, since rights and Services follow them. */}}
{{- define "lockstep.env" -}}
{{- $ := first . }}{{ $unit := last . }}
- { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
- { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
{{- $keys := dict
  "IMAGE_UPDATER_INTERVAL" "interval"
  "IMAGE_UPDATER_LOGLEVEL" "log.level"
  "IMAGE_UPDATER_LOGFORMAT" "log.format"
  "IMAGE_UPDATER_KUBE_EVENTS" "kube.events"
  "MAX_CONCURRENT_APPS" "max_concurrent_apps"
  "GIT_COMMIT_USER" "git.user"
  "GIT_COMMIT_EMAIL" "git.email"
  "GIT_COMMIT_SIGNING_KEY" "git.commit-signing-key"
  "GIT_COMMIT_SIGNING_METHOD" "git.commit-signing-method"
  "GIT_COMMIT_SIGN_OFF" "git.commit-sign-off"
  "WEBHOOK_REQUIRE_SECRET" "webhook.require-secret"
  "WEBHOOK_RATELIMIT_ALLOWED" "webhook.ratelimit-allowed"
  "TLS_MIN_VERSION" "tls.min-version"
  "TLS_MAX_VERSION" "tls.max-version"
  "TLS_CIPHERS" "tls.ciphers" }}
{{- range $unit.env }}
{{- $_ := unset $keys .name }}
- {{ toJson . }}
{{- end }}
{{- range $name, $key := ternary $keys dict (eq $unit.job "update") }}
- name: {{ $name }}
  valueFrom:
    configMapKeyRef: { name: {{ quote $.Values.imageUpdater.configMap }}, key: {{ $key }}, optional: true }
{{- end }}
{{- end }}

{{/* Volumes, each with its `mount` beside it. */}}
{{- define "lockstep.volumes" -}}
{{- $ := first . }}{{ $unit := last . }}{{ $theirs := $.Values.imageUpdater }}
- { name: tmp, mount: { mountPath: /tmp }, emptyDir: {} }
{{- if ne $unit.job "rotate" }}
- { name: cache, mount: { mountPath: /cache }, emptyDir: { sizeLimit: {{ quote $unit.cacheSize }} } }
- name: config
  mount: { mountPath: /app/config, readOnly: true }
  configMap:
    name: {{ quote $theirs.configMap }}
    optional: true
    items:
      - { key: registries.conf, path: registries.conf }
      - { key: git.commit-message-template, path: commit.template }
{{- /* From another namespace they are read through the API, which an empty mount would prevent. */}}
{{- if eq (include "lockstep.argocdNamespace" $) $.Release.Namespace }}
- name: known-hosts
  mount: { mountPath: /app/config/ssh, readOnly: true }
  configMap: { name: argocd-ssh-known-hosts-cm, optional: true }
- name: repository-certificates
  mount: { mountPath: /app/config/tls, readOnly: true }
  configMap: { name: argocd-tls-certs-cm, optional: true }
{{- end }}
{{- end }}
{{- if eq $unit.job "update" }}
- name: signing-key
  mount: { mountPath: /app/ssh-keys, readOnly: true }
  secret: { secretName: {{ quote $theirs.signingKeySecret }}, optional: true, items: [{ key: sshPrivateKey, path: id_rsa }] }
{{- if $unit.webhook.enabled }}
- name: webhook-secrets
  mount: { mountPath: /app/webhook-secrets, readOnly: true }
  secret: { secretName: {{ quote $theirs.secret }}, optional: true }
{{- with $unit.webhook.tlsSecret }}
- { name: serving, mount: { mountPath: /app/serving, readOnly: true }, secret: { secretName: {{ quote . }} } }
{{- end }}
{{- end }}
{{- end }}
{{- if eq $unit.job "admission" }}
{{- if $unit.certManager.enabled }}
- { name: serving, mount: { mountPath: /app/serving, readOnly: true }, secret: { secretName: {{ $unit.name }}-certificate } }
{{- end }}
{{- else if or $.Values.notifications.outlets $.Values.notifications.secret }}
{{- if not (and $.Values.notifications.outlets $.Values.notifications.secret) }}
{{- fail "notifications needs both a secret and outlets" }}
{{- end }}
- name: notifications
  mount: { mountPath: /app/notifications, readOnly: true }
  secret: { secretName: {{ quote $.Values.notifications.secret }} }
{{- end }}
{{- end }}
