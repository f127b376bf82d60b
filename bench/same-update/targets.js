// The places that an update can be written to. Each takes a service, and gives its Application and its files.
import { dump } from 'js-yaml';
import { application, deployment } from '../update/services.js';

const GIT = { 'write-back-method': 'git' };
const SPEC = { 'write-back-method': 'argocd' };
const KEYS = { 'app.helm.image-name': 'image.repository', 'app.helm.image-tag': 'image.tag' };
const OTHER = 'other.example/tool:1';

function service({ name, url, image, tag, rule }, sourceType, settings, sources, files) {
  const complete = (source) => ({ repoURL: url, targetRevision: 'main', ...source });
  const many = Array.isArray(sources);
  const type = many ? { sourceTypes: [sourceType, ''] } : { sourceType };
  const status = { ...type, summary: { images: [`${image}:${tag}`, OTHER] } };
  const spec = many ? { sources: sources.map(complete) } : { source: complete(sources) };
  const texts = Object.entries(files).map(([path, one]) => [
    `${name}/${path}`,
    typeof one === 'string' ? one : dump(one),
  ]);
  return { application: application(name, { ...settings, ...rule }, spec, status), files: Object.fromEntries(texts) };
}

function kustomize(given, settings, { source, own, files, written = `${given.image}:${given.tag}` } = {}) {
  return service(
    given,
    'Kustomize',
    settings,
    { path: given.name, ...source },
    {
      'deployment.yaml': deployment(given.name, [written, OTHER]),
      'kustomization.yaml': { resources: ['deployment.yaml'], ...own },
      ...files,
    },
  );
}

const split = ({ image, tag }) => ({ image: { repository: image, tag } });

function helm(given, settings, { source, sources, files, values = split(given), template } = {}) {
  const image = template ?? '{{ .Values.image.repository }}:{{ .Values.image.tag }}';
  return service(given, 'Helm', settings, sources ?? { path: given.name, ...source }, {
    'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '0.1.0' },
    'values.yaml': { replicas: 1, ...values },
    'templates/deployment.yaml': deployment(given.name, [image, OTHER], '{{ .Values.replicas }}'),
    ...files,
  });
}

const override = ({ name }, content) => ({ [`.argocd-source-${name}.yaml`]: content });
const parameter = (name, value) => ({ name, value, forceString: true });
const pinned = ({ image, tag }) => [parameter('image.repository', image), parameter('image.tag', tag)];
const renamed = ({ image, tag }) => ({ images: [{ name: 'app', newName: image, newTag: tag }] });
const whole = ({ image, tag }) => ({ values: { image: `${image}:${tag}` }, template: '{{ .Values.image }}' });
const RENAME = { 'app.kustomize.image-name': 'app' };
const WHOLE = { 'app.helm.image-spec': 'image' };
const to = (target) => ({ ...GIT, 'write-back-target': target });

export const TARGETS = {
  'a new Kustomize override': (given) => kustomize(given, GIT),
  'a Kustomize override': (given) =>
    kustomize(given, GIT, {
      files: override(given, { kustomize: { images: ['other.example/tool:2', `${given.image}:${given.tag}`] } }),
    }),
  'a renaming override': (given) => kustomize(given, { ...GIT, ...RENAME }, { written: 'app' }),
  'a new entry in a kustomization': (given) => kustomize(given, to('kustomization')),
  'an entry in a kustomization': (given) =>
    kustomize(given, to('kustomization'), { own: { images: [{ name: given.image, newTag: given.tag }] } }),
  'a renaming kustomization': (given) =>
    kustomize(given, { ...to('kustomization'), ...RENAME }, { written: 'app', own: renamed(given) }),
  "a base's kustomization": (given) =>
    kustomize(given, to('kustomization:base'), {
      own: { resources: ['base'] },
      files: {
        'base/deployment.yaml': deployment(given.name, [`${given.image}:${given.tag}`]),
        'base/kustomization.yaml': { resources: ['deployment.yaml'] },
      },
    }),
  'a new image in the spec': (given) => kustomize(given, SPEC),
  'an image in the spec': (given) =>
    kustomize(given, SPEC, {
      source: { kustomize: { images: [`${given.image}:${given.tag}`, 'other.example/tool:2'] } },
    }),
  'a new Helm override': (given) => helm(given, { ...GIT, ...KEYS }),
  'a Helm override': (given) =>
    helm(given, { ...GIT, ...KEYS }, { files: override(given, { helm: { parameters: pinned(given) } }) }),
  "a Helm override beside the spec's parameters": (given) =>
    helm(
      given,
      { ...GIT, ...KEYS },
      { source: { helm: { parameters: [parameter('replicas', '2'), ...pinned(given)] } } },
    ),
  'a whole reference in a Helm override': (given) => helm(given, { ...GIT, ...WHOLE }, whole(given)),
  "the chart's values": (given) => helm(given, { ...to('helmvalues'), ...KEYS }),
  'a whole reference in the values': (given) => helm(given, { ...to('helmvalues'), ...WHOLE }, whole(given)),
  'a values file': (given) =>
    helm(
      given,
      { ...to('helmvalues:prod.yaml'), ...KEYS },
      { source: { helm: { valueFiles: ['prod.yaml'] } }, files: { 'prod.yaml': { replicas: 2, ...split(given) } } },
    ),
  'a values file without the keys': (given) =>
    helm(
      given,
      { ...to(`helmvalues:/${given.name}/prod.yaml`), ...KEYS },
      { source: { helm: { valueFiles: ['prod.yaml'] } }, files: { 'prod.yaml': { replicas: 2 } } },
    ),
  'a list in the values': (given) =>
    helm(
      given,
      { ...to('helmvalues'), 'app.helm.image-name': 'images[0].name', 'app.helm.image-tag': 'images[0].tag' },
      {
        values: { images: [{ name: given.image, tag: given.tag }] },
        template: '{{ (first .Values.images).name }}:{{ (first .Values.images).tag }}',
      },
    ),
  "a second source's values": (given) =>
    helm(
      given,
      { ...to(`helmvalues:/${given.name}/prod.yaml`), ...KEYS },
      {
        sources: [{ path: given.name, helm: { valueFiles: [`$values/${given.name}/prod.yaml`] } }, { ref: 'values' }],
        files: { 'prod.yaml': split(given) },
      },
    ),
  'new parameters in the spec': (given) => helm(given, { ...SPEC, ...KEYS }),
  'parameters in the spec': (given) =>
    helm(given, { ...SPEC, ...KEYS }, { source: { helm: { parameters: pinned(given) } } }),
};
