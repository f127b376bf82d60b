# docs/install.md explains these values, and docs/security.md the rights that follow from them.

image:
  # Required: where you pushed the image of the project's Dockerfile.
  repository: ''
  # By default, the chart's appVersion.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Watch and write only in the release's namespace, which then counts as Argo CD's too.
singleNamespace: false
argocdNamespace: argocd

# argocd-image-updater's objects. Each is used if the release's namespace has it.
imageUpdater:
  configMap: argocd-image-updater-config
  secret: argocd-image-updater-secret
  signingKeySecret: ssh-git-creds
  # If set, the chart creates the ConfigMap, with keys such as registries.conf and git.user.
  config: {}

# Where else update and admission may get Secrets by name: pods' pull secrets, and those that update rules name.
secretNamespaces: []

notifications:
  # A Secret with a URL under the key slack, teams or webhook.
  secret: ''
  # Which of those keys to use.
  outlets: []

# For every job's pods. A job, and a shard, can set each of these again; its value replaces this one whole.
pods:
  replicas: 2
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }
  podLabels: {}
  podAnnotations: {}
  accountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  # For clones and registry metadata. A pod that outgrows it is evicted.
  cacheSize: 10Gi

update:
  enabled: true
  # Where the Applications are. By default Argo CD's namespace; ['*'] is all.
  namespaces: []
  labelSelector: ''
  # Each has a name, and its own namespaces or labelSelector.
  shards: []
  # Check each candidate against the cluster's admission policies, which takes a ClusterRole to read them.
  clusterPolicies: true
  webhook:
    enabled: false
    # A kubernetes.io/tls Secret. Without one it is plain HTTP, for an Ingress that ends TLS.
    tlsSecret: ''
    serviceType: ClusterIP
    serviceAnnotations: {}

rotate:
  enabled: true
  # By default, all.
  namespaces: []
  namespaceSelector: ''
  # Each has a name, and its own namespaces or namespaceSelector.
  shards: []
  # The right to run commands in pods, which the overlap needs.
  exec: false
  # Whether to restart Jobs and CronJobs, and Argo Rollouts, and to follow the Secrets Store CSI driver.
  jobs: true
  rollouts: true
  csi: false

admission:
  enabled: true
  warnOnly: false
  # Judge Deployments and other workloads too.
  workloads: false
  # The API server's address ranges. If set, a NetworkPolicy keeps all others from the webhook.
  allowFrom: []
  certManager:
    enabled: false
    # By default, a self-signed Issuer of the chart's.
    issuerRef: {}

presync:
  # The namespaces in which PreSync Jobs run, as {namespace, destinations, argocdCredentials}.
  accounts: []

metrics:
  serviceMonitor: false
  alerts: false
  # For both, so that your Prometheus selects them.
  labels: {}
