// Applications whose layers each set a tag that names the layer, so the deployed image tells which one won.
import { dump } from 'js-yaml';
import { range, seeded } from '../measure.js';
import { deployment } from '../update/services.js';

export const TENANT = 'tenant';
const IMAGE = 'registry.example/app';
const DIGEST = `sha256:${'ab'.repeat(32)}`;
const tagged = (tag) => ({ image: { tag } });
const parameter = (value, more) => ({ name: 'image.tag', value, ...more });
const images = (...entries) => ({ kustomize: { images: entries } });
const helm = (fields) => ({ source: { helm: fields } });
const files = (entries) => ({ files: entries });
const OWN = '.argocd-source-NAME.yaml';

const CHART = {
  'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '0.1.0', appVersion: 'app-version' },
  'values.yaml': { image: { repository: IMAGE, tag: '' } },
  'templates/app.yaml': deployment(
    'app',
    ['{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}'],
    0,
  ),
};
const HELM_LAYERS = {
  chart: files({ 'values.yaml': { image: { repository: IMAGE, tag: 'chart' } } }),
  'values file': { ...helm({ valueFiles: ['a.yaml'] }), ...files({ 'a.yaml': tagged('file-a') }) },
  'second values file': { ...helm({ valueFiles: ['/NAME/b.yaml'] }), ...files({ 'b.yaml': tagged('file-b') }) },
  'referred file': {
    ...helm({ valueFiles: ['$values/NAME/c.yaml'] }),
    ...files({ 'c.yaml': tagged('referred') }),
    others: [{ ref: 'values' }],
  },
  values: helm({ values: dump(tagged('values')) }),
  valuesObject: helm({ valuesObject: tagged('object') }),
  'valuesObject without it': helm({ valuesObject: { other: 1 } }),
  'forced parameter': helm({ parameters: [parameter('forced', { forceString: true })] }),
  parameter: helm({ parameters: [parameter('parameter')] }),
  'file parameter': {
    ...helm({ fileParameters: [{ name: 'image.tag', path: 'tag' }] }),
    ...files({ tag: 'from-file' }),
  },
  'shared override': files({ '.argocd-source.yaml': { helm: { parameters: [parameter('shared')] } } }),
  'override of values': files({ [OWN]: { helm: { valuesObject: tagged('override-object') } } }),
  'override of another parameter': files({ [OWN]: { helm: { parameters: [{ name: 'other', value: '1' }] } } }),
  override: files({ [OWN]: { helm: { parameters: [parameter('override', { forcestring: true })] } } }),
};

const OVERLAY = {
  'base/app.yaml': deployment('app', [`${IMAGE}:manifest`], 0),
  'base/kustomization.yaml': { resources: ['app.yaml'] },
  'kustomization.yaml': { resources: ['base'] },
};
const entry = (file, fields) => files({ [file]: { images: [{ name: IMAGE, ...fields }] } });
const KUSTOMIZE_LAYERS = {
  base: entry('base/kustomization.yaml', { newTag: 'base' }),
  overlay: entry('kustomization.yaml', { newTag: 'overlay' }),
  spec: { source: images(`${IMAGE}:spec`) },
  'shared override': files({ '.argocd-source.yaml': images(`${IMAGE}:shared`) }),
  'override of another image': files({ [OWN]: images('registry.example/other:1') }),
  override: files({ [OWN]: images(`${IMAGE}:override`) }),
};

const PLAIN = { 'app.yaml': deployment('app', [`${IMAGE}:plain`], 0) };
const MORE = {
  'more/job.yaml': deployment('more', [`${IMAGE}:more`], 0),
  'skip.yml': deployment('skip', [`${IMAGE}:skip`], 0),
};
const directory = (fields) => ({ source: { directory: fields }, files: MORE });
const inTenant = { namespace: TENANT };
const SUBCHART = Object.fromEntries(Object.entries(CHART).map(([path, one]) => [`charts/app/${path}`, one]));
const PARENT = { 'Chart.yaml': { apiVersion: 'v2', name: 'parent', version: '0.1.0' }, ...SUBCHART };

const FIXED = {
  'a rename in the spec': [OVERLAY, { source: images(`${IMAGE}=mirror.example/app:renamed`) }],
  'a rename, then a tag': [
    OVERLAY,
    entry('kustomization.yaml', { newName: 'mirror.example/app' }),
    KUSTOMIZE_LAYERS.spec,
  ],
  'a rename in the base': [
    OVERLAY,
    entry('base/kustomization.yaml', { newName: 'mirror.example/app' }),
    KUSTOMIZE_LAYERS.override,
  ],
  'a digest': [OVERLAY, KUSTOMIZE_LAYERS.overlay, { source: images(`${IMAGE}@${DIGEST}`) }],
  'a tag over a digest': [OVERLAY, entry('kustomization.yaml', { digest: DIGEST }), KUSTOMIZE_LAYERS.spec],
  'a tag and a digest': [OVERLAY, files({ [OWN]: images(`${IMAGE}:both@${DIGEST}`) })],
  'a variable in an image': [OVERLAY, { source: images(`${IMAGE}:$ARGOCD_APP_NAME`) }],
  'an empty list in the override': [OVERLAY, KUSTOMIZE_LAYERS.spec, files({ [OWN]: images() })],
  'a null in the override': [OVERLAY, KUSTOMIZE_LAYERS.spec, files({ [OWN]: { kustomize: { images: null } } })],
  'a broken override': [OVERLAY, files({ [OWN]: 'kustomize: [' })],
  "another Application's override": [OVERLAY, files({ '.argocd-source-other.yaml': images(`${IMAGE}:other`) })],
  "a tenant's override": [
    OVERLAY,
    inTenant,
    files({ [`.argocd-source-${TENANT}_NAME.yaml`]: images(`${IMAGE}:tenant`) }),
  ],
  "a tenant's override without the namespace": [OVERLAY, inTenant, KUSTOMIZE_LAYERS.override],
  'a component': [
    OVERLAY,
    { source: { kustomize: { components: ['part'] } } },
    files({
      'part/kustomization.yaml': {
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        images: [{ name: IMAGE, newTag: 'component' }],
      },
    }),
  ],
  'a patch in the spec': [
    OVERLAY,
    {
      source: {
        kustomize: {
          patches: [
            {
              target: { kind: 'Deployment' },
              patch: dump([{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: `${IMAGE}:patch` }]),
            },
          ],
        },
      },
    },
  ],
  'a variable in a parameter': [CHART, helm({ parameters: [parameter('${ARGOCD_APP_NAME}-x')] })],
  'a number as a parameter': [CHART, helm({ parameters: [parameter('1.10')] })],
  'a number in the values': [CHART, helm({ values: 'image: {tag: 1.10}' })],
  'a missing values file': [CHART, helm({ valueFiles: ['none.yaml'] })],
  'a missing values file, ignored': [CHART, helm({ valueFiles: ['none.yaml'], ignoreMissingValueFiles: true })],
  'a pattern of values files': [
    CHART,
    helm({ valueFiles: ['env/*.yaml'] }),
    files({ 'env/b.yaml': tagged('b'), 'env/a.yaml': tagged('a') }),
  ],
  'an override of the values files': [
    CHART,
    HELM_LAYERS['values file'],
    files({ 'z.yaml': tagged('z'), [OWN]: { helm: { valueFiles: ['z.yaml'] } } }),
  ],
  'a subchart': [PARENT, files({ 'values.yaml': { app: tagged('parent') } })],
  "a subchart's parameter": [PARENT, helm({ parameters: [parameter('child', { name: 'app.image.tag' })] })],
  'plain manifests': [PLAIN, files(MORE)],
  'a recursive folder': [PLAIN, directory({ recurse: true })],
  'an exclusion': [PLAIN, directory({ recurse: true, exclude: '{skip.yml,more/*}' })],
  'an inclusion': [PLAIN, directory({ recurse: true, include: '*.yaml' })],
  'an override of a kustomization that has no base': [
    PLAIN,
    files({ 'kustomization.yaml': { resources: ['app.yaml'] }, [OWN]: images(`${IMAGE}:override`) }),
  ],
  'two sources': [OVERLAY, files(MORE), KUSTOMIZE_LAYERS.override, { others: [{ path: 'NAME/more' }] }],
  'two sources with one object': [
    CHART,
    files({ 'second/app.yaml': PLAIN['app.yaml'] }),
    { others: [{ path: 'NAME/second' }] },
  ],
};

function merged(one, other) {
  if (Array.isArray(one) && Array.isArray(other)) return [...one, ...other];
  if (typeof one !== 'object' || typeof other !== 'object' || !other) return other;
  return { ...one, ...Object.fromEntries(Object.entries(other).map(([key, value]) => [key, merged(one[key], value)])) };
}

function build(name, url, [start, ...layers]) {
  const text = JSON.stringify(layers.reduce(merged, { files: start })).replace(/(?<!_APP_)NAME/g, name);
  const { files, source, others, namespace = 'argocd' } = JSON.parse(text);
  const complete = (one) => ({ repoURL: url, targetRevision: 'main', ...one });
  const first = complete({ path: name, ...source });
  const spec = {
    project: 'default',
    destination: { server: 'https://kubernetes.default.svc', namespace: name },
    syncPolicy: { automated: {} },
    ...(others ? { sources: [first, ...others.map(complete)] } : { source: first }),
  };
  const texts = Object.entries(files).map(([path, one]) => [
    `${name}/${path}`,
    typeof one === 'string' ? one : dump(one),
  ]);
  return {
    application: { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name, namespace }, spec },
    files: Object.fromEntries(texts),
  };
}

/** The fixed cases, each layer alone, and `count` mixtures of layers. */
export function casesFor(url, seed, count) {
  const { below, shuffled } = seeded(seed);
  const kinds = [
    ['Helm', CHART, HELM_LAYERS],
    ['Kustomize', OVERLAY, KUSTOMIZE_LAYERS],
  ];
  const mixture = ([kind, start, layers], names) => [
    `${kind}: ${names.join(', ')}`,
    [start, ...names.map((name) => layers[name])],
  ];
  const single = kinds.flatMap((kind) => Object.keys(kind[2]).map((name) => mixture(kind, [name])));
  const mixed = range(count).map((index) => {
    const kind = kinds[index % 4 === 0 ? 1 : 0];
    return mixture(kind, shuffled(Object.keys(kind[2])).slice(0, 2 + below(3)));
  });
  return [...Object.entries(FIXED), ...single, ...mixed].map(([name, parts], index) => ({
    name,
    ...build(`app-${index}`, url, parts),
  }));
}
