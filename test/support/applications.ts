import { parseApplication } from '../../src/argocd/application.js';
import { openSources } from '../../src/argocd/open-source.js';
import { SourceTree } from '../../src/argocd/source-tree.js';
import { parseManifests } from '../../src/manifests/manifest.js';
import { UnavailableError } from '../../src/system/errors.js';
import { scratch } from './files.js';
import { object, toYaml } from './objects.js';

export const REPO = 'https://git.example/team/config.git';

/** An Application on the folder `app` of REPO. `source` adds to its source; `spec` to its spec. */
export function application(name, source = {}, { spec = {}, namespace = 'argocd', ...metadata } = {}) {
  const destination = { server: 'https://kubernetes.default.svc', namespace: 'shop' };
  const sources = spec.sources ? {} : { source: { repoURL: REPO, path: 'app', ...source } };
  return object('argoproj.io/v1alpha1', 'Application', name, {
    namespace,
    ...metadata,
    spec: { project: 'default', ...sources, destination, ...spec },
  });
}

/** An Application, from an object or from text, as if read from `application.yaml`. */
export function parsed(written) {
  return parseApplication(
    parseManifests(typeof written === 'string' ? written : toYaml(written), 'application.yaml')[0],
  );
}

/** Repositories that hold these files as REPO, and `others` by URL or chart name. Locations are bare paths. */
export function repositoriesOf(files, others = {}) {
  const treeOf = (content, label) =>
    new SourceTree(typeof content === 'string' ? content : scratch(content), { label, revision: 'abcdef0123456789' });
  const trees = new Map([
    [REPO, treeOf(files, '')],
    ...Object.entries(others).map(([key, content]) => [key, treeOf(content, 'other:')]),
  ]);
  return {
    async open({ repoURL, chart }) {
      if (!trees.has(chart ?? repoURL)) throw new UnavailableError(`${repoURL} did not answer`);
      return trees.get(chart ?? repoURL);
    },
  };
}

export async function openSource(files, written = application('shop'), others = {}) {
  return (await openSources(parsed(written), repositoriesOf(files, others)))[0];
}

/** The files of a chart whose one Deployment runs `image.repository` at `image.tag`, else at the appVersion. */
export function chartFiles(folder, values, metadata = {}) {
  const name = metadata.name ?? 'shop';
  return {
    [`${folder}/Chart.yaml`]: { apiVersion: 'v2', name, version: '0.1.0', appVersion: '0.9.0', ...metadata },
    [`${folder}/values.yaml`]: values,
    [`${folder}/templates/deployment.yaml`]: `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Name }}
  annotations:
    values: {{ toJson .Values | quote }}
    release: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Version }}
spec:
  template:
    spec:
      containers:
        - name: {{ .Chart.Name }}
          image: "{{ with .Values.image.registry }}{{ . }}/{{ end }}{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
`,
  };
}

export const chartAt = (tag, repository = 'host:5000/app') => chartFiles('app', { image: { repository, tag } });
export const parameters = (values) => ({
  helm: { parameters: Object.entries(values).map(([name, value]) => ({ name, value })) },
});
export const pinning = (tag) => ({ 'app/.argocd-source-shop.yaml': parameters({ 'image.tag': tag }) });
