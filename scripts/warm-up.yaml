# An upgrade and its policies, which lead `check` through its common paths. Its base has no mirror.example/.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: orders.shop.example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  web.conf: |
    server cache:6379
---
apiVersion: v1
kind: Service
metadata: { name: cache }
spec:
  selector: { app: cache }
  ports: [{ port: 6379 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: cache }
spec:
  podSelector: { matchLabels: { app: cache } }
  ingress: [{ from: [{ podSelector: { matchLabels: { app: web } } }] }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: cache }
spec:
  template:
    metadata: { labels: { app: cache } }
    spec:
      containers:
        - name: redis
          image: mirror.example/library/redis:7.2
          args: [--requirepass, $(PASSWORD)]
          env: [{ name: PASSWORD, valueFrom: { secretKeyRef: { name: cache, key: auth } } }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  template:
    metadata: { labels: { app: web }, annotations: { source: mirror.example/ } }
    spec:
      containers:
        - name: web
          image: registry.example/web:1.4.1
          envFrom: [{ secretRef: { name: cache } }]
          volumeMounts: [{ name: settings, mountPath: /etc/web }]
      volumes: [{ name: settings, configMap: { name: settings } }]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: { name: sources }
spec:
  rules:
    - name: images
      match: { any: [{ resources: { kinds: [Pod] } }] }
      validate:
        failureAction: Enforce
        pattern: { spec: { containers: [{ image: 'registry.example/*' }] } }
---
apiVersion: policy.sigstore.dev/v1beta1
kind: ClusterImagePolicy
metadata: { name: sources }
spec:
  images: [{ glob: 'registry.example/**' }]
  authorities: [{ static: { action: pass } }]
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: K8sAllowedRepos
metadata: { name: sources }
spec:
  match: { kinds: [{ apiGroups: [''], kinds: [Pod] }] }
  parameters: { repos: [registry.example/] }
