// The Applications of the benchmarks, and their files.
export const PREFIX = 'argocd-image-updater.argoproj.io/';

export function deployment(name, images, replicas = 1) {
  const containers = images.map((image, index) => `      - name: c${index}\n        image: "${image}"\n`);
  return `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: ${replicas}
  selector:
    matchLabels: {app: "${name}"}
  template:
    metadata:
      labels: {app: "${name}"}
    spec:
      containers:
${containers.join('')}`;
}

/** `sources` holds `source` or `sources`. Only the peer reads the status, which Argo CD would have written. */
export function application(name, settings, sources, status) {
  const annotations = Object.fromEntries(Object.entries(settings).map(([key, value]) => [PREFIX + key, value]));
  const destination = { server: 'https://kubernetes.default.svc', namespace: 'default' };
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace: 'argocd', annotations },
    spec: { project: 'default', destination, ...sources },
    status,
  };
}

function service({ name, image, url, rule }, sourceType, source, settings) {
  return application(
    name,
    { 'write-back-method': 'git', ...rule, ...settings },
    { source: { repoURL: url, targetRevision: 'main', ...source } },
    { sourceType, summary: { images: [`${image}:1.0.0`] } },
  );
}

export function kustomize(given) {
  const path = `services/${given.name}`;
  return {
    application: service(given, 'Kustomize', { path }),
    files: {
      [`${path}/deployment.yaml`]: deployment(given.name, [`${given.image}:1.0.0`]),
      [`${path}/kustomization.yaml`]: 'resources:\n- deployment.yaml\n',
    },
  };
}

export function helm(given) {
  const values = `values/${given.name}.yaml`;
  const source = { path: 'chart', helm: { valueFiles: [`/${values}`] } };
  return {
    application: service(given, 'Helm', source, { 'write-back-target': `helmvalues:/${values}` }),
    files: {
      [values]: `replicas: ${2 + (given.name.length % 3)}\nimage:\n  repository: ${given.image}\n  tag: 1.0.0\n`,
      'chart/Chart.yaml': 'apiVersion: v2\nname: service\nversion: 0.1.0\n',
      'chart/values.yaml': 'replicas: 1\nimage:\n  repository: ""\n  tag: ""\n',
      'chart/templates/deployment.yaml': deployment(
        '{{ .Release.Name }}',
        ['{{ .Values.image.repository }}:{{ .Values.image.tag }}'],
        '{{ .Values.replicas }}',
      ),
    },
  };
}
