{{/*
Takes (list $ ACCOUNT ACCOUNT-NAMESPACE PURPOSE NAMESPACES RULES), and gives a role with its binding in each
namespace, or cluster-wide for "*". The names hold the account's namespace, so that two releases do not collide.
*/}}
{{- define "lockstep.grant" -}}
{{- $ := first . }}{{ $account := index . 1 }}{{ $home := index . 2 }}{{ $rules := last . }}
{{- $name := printf "%s:%s:%s" $account $home (index . 3) }}
{{- range $namespace := index . 4 }}
{{- $kind := ternary "ClusterRole" "Role" (eq $namespace "*") }}
{{- $metadata := include "lockstep.metadata" (list $ $name (trimAll "*" $namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- trim $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote $home }} }
{{- end }}
{{- end }}

{{- define "lockstep.rules.lease" }}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ .name }}], verbs: [get, update] }
{{- end }}

{{- define "lockstep.rules.policies" }}
- apiGroups:
    - policy.sigstore.dev
    - kyverno.io
    - policies.kyverno.io
    - constraints.gatekeeper.sh
    - templates.gatekeeper.sh
    - mutations.gatekeeper.sh
    - config.gatekeeper.sh
  resources: ['*']
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources:
    - validatingadmissionpolicies
    - validatingadmissionpolicybindings
    - mutatingadmissionpolicies
    - mutatingadmissionpolicybindings
  verbs: [list]
- { apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get] }
- { apiGroups: [''], resources: [namespaces], verbs: [get] }
# The settings of policy-controller and Kyverno.
- { apiGroups: [''], resources: [configmaps], resourceNames: [config-policy-controller, kyverno], verbs: [get] }
{{- end }}

{{- define "lockstep.rules.surroundings" }}
- { apiGroups: [''], resources: [serviceaccounts, configmaps], verbs: [get] }
{{- end }}

{{- define "lockstep.rules.pullSecrets" }}
- { apiGroups: [''], resources: [secrets, serviceaccounts], verbs: [get] }
{{- end }}

{{- define "lockstep.rules.update.state" }}
{{- include "lockstep.rules.lease" . }}
- { apiGroups: [''], resources: [configmaps], verbs: [create] }
- { apiGroups: [''], resources: [configmaps], resourceNames: [lockstep-pause], verbs: [list, watch] }
- { apiGroups: [''], resources: [configmaps], resourceNames: [{{ .name }}-findings], verbs: [get, update] }
- { apiGroups: [''], resources: [configmaps], resourceNames: [{{ .name }}-hints], verbs: [list, watch, patch] }
{{- end }}

{{- define "lockstep.rules.update.argocd" }}
- { apiGroups: [argoproj.io], resources: [appprojects], verbs: [list] }
- { apiGroups: [''], resources: [secrets], verbs: [get, list] }
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [argocd-cm, argocd-ssh-known-hosts-cm, argocd-tls-certs-cm]
  verbs: [get]
{{- end }}

{{- define "lockstep.rules.update.applications" }}
- { apiGroups: [argoproj.io], resources: [applications], verbs: [get, list, watch, patch] }
- { apiGroups: [argoproj.io], resources: [applicationsets], verbs: [list] }
- { apiGroups: [argocd-image-updater.argoproj.io], resources: [imageupdaters], verbs: [list, watch, patch] }
- { apiGroups: [argocd-image-updater.argoproj.io], resources: [imageupdaters/status], verbs: [patch] }
- { apiGroups: [''], resources: [events], verbs: [create] }
{{- end }}

{{- define "lockstep.rules.rotate.state" }}
{{- include "lockstep.rules.lease" . }}
- { apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, update] }
- { apiGroups: [''], resources: [secrets], verbs: [get, list, create, delete] }
- { apiGroups: [''], resources: [events], verbs: [create] }
{{- end }}

{{- define "lockstep.rules.rotate.workloads" }}
- { apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list, watch] }
- { apiGroups: [''], resources: [pods, services], verbs: [list] }
- { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
- { apiGroups: [''], resources: [events, pods/eviction], verbs: [create] }
- { apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch] }
{{- if .rollouts }}
- { apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch, patch] }
{{- end }}
{{- if .jobs }}
- { apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete] }
- { apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch] }
{{- end }}
{{- if .exec }}
- { apiGroups: [''], resources: [pods/exec], verbs: [get, create] }
{{- end }}
{{- if .namespaceSelector }}
- { apiGroups: [''], resources: [namespaces], verbs: [list, watch] }
{{- end }}
{{- if .csi }}
- apiGroups: [secrets-store.csi.x-k8s.io]
  resources: [secretproviderclasses, secretproviderclasspodstatuses]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "lockstep.rules.admission.state" }}
- { apiGroups: [''], resources: [secrets], resourceNames: [{{ .name }}-tls], verbs: [get, update] }
{{- end }}

{{- define "lockstep.rules.admission.configuration" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "lockstep.webhookConfiguration" . }}]
  verbs: [get, patch]
{{- end }}

{{- define "lockstep.rules.admission.events" }}
- { apiGroups: [''], resources: [events], verbs: [create] }
{{- end }}

{{- define "lockstep.rules.admission.argocd" }}
- { apiGroups: [argoproj.io], resources: [appprojects], verbs: [get] }
- { apiGroups: [''], resources: [secrets], verbs: [get, list] }
- { apiGroups: [''], resources: [configmaps], resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm], verbs: [get] }
{{- end }}

{{- define "lockstep.rules.presync.workloads" }}
{{- include "lockstep.rules.surroundings" . }}
- { apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get] }
- { apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get] }
- { apiGroups: [argoproj.io], resources: [rollouts], verbs: [get] }
- { apiGroups: [''], resources: [pods], verbs: [get] }
- { apiGroups: [''], resources: [services], verbs: [list] }
- { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
{{- end }}

{{- define "lockstep.rules.presync.argocd" }}
- { apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: [get] }
{{- if .argocdCredentials }}
- { apiGroups: [''], resources: [configmaps], resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm], verbs: [get] }
- { apiGroups: [''], resources: [secrets], verbs: [list] }
{{- end }}
{{- end }}
