import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Gate } from '../../../src/gate/gate.js';
import { loadPolicies } from '../../../src/gate/policies.js';
import { parseManifests } from '../../../src/manifests/manifest.js';
import { scratch } from '../../support/files.js';
import { imagePattern, imagePolicy, judgeWith, kyvernoPolicy, pod } from '../../support/gate.js';
import { configMap, deployment, toYaml } from '../../support/objects.js';

const text = toYaml(imagePolicy('r.example/**'));
const folder = scratch({
  'policies/nested/images.yml': text,
  'policies/notes.yaml': '{{ not: yaml',
  'settings.yaml': configMap('config-policy-controller', { 'no-match-policy': 'warn' }),
  'app.yaml': deployment('app', 'a'),
  'empty.yaml': '',
  'broken.yaml': 'kind: [',
  'windows.yaml': Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'misspelt.yaml': [imagePolicy('**'), kyvernoPolicy(imagePattern('r.example/*'), { kind: 'ClusterPolcy' })],
  'headless.yaml': `${text}---\n${text.replace(/^apiVersion.*\n/, '')}`,
  'linked/open.yaml': imagePolicy('**', undefined, { name: 'open' }),
  'no-rules.yaml': kyvernoPolicy([], { spec: { rules: { name: 'approved', ...imagePattern('r.example/*') } } }),
});
const load = (...names) => loadPolicies({ paths: names.map((name) => join(folder, name)) });
const severities = async (...names) =>
  (await judgeWith(new Gate({ policies: await load(...names) }), pod('a'))).map(({ severity }) => severity);

test('policies are read from folders and from files as people save them, each once', async () => {
  expect(await severities('policies')).toEqual(['error']);
  expect(await severities('windows.yaml')).toEqual(['error']);
  expect((await load('windows.yaml', 'policies')).manifests).toHaveLength(1);
});

test('a linked folder of policies is read too', async () => {
  symlinkSync('../policies', join(folder, 'linked/shared'));
  expect((await load('linked')).manifests.map(({ object }) => object.metadata.name)).toEqual(['open', 'images']);
});

test('a path may hold only the settings for the policies of another', async () => {
  expect(await severities('policies', 'settings.yaml')).toEqual(['warning']);
});

test.each([
  [['settings.yaml'], 'holds no policy'],
  [['policies', 'app.yaml'], 'app.yaml: it holds no policy'],
  [['policies', 'empty.yaml'], 'empty.yaml: it holds no policy'],
  [['absent'], 'no such file'],
  [['broken.yaml'], 'broken.yaml:1: broken YAML'],
  [['misspelt.yaml'], 'kyverno.io/v1 has no kind "ClusterPolcy"'],
  [['headless.yaml'], 'this object has no apiVersion'],
  [['no-rules.yaml'], 'spec.rules of ClusterPolicy images must be a list'],
])('%j is refused: %s', async (names, cause) => {
  await expect(load(...names)).rejects.toMatchObject({ name: 'InputError', message: expect.stringContaining(cause) });
});

const argocd = process.env.LOCKSTEP_ARGOCD_CASE;

test.for(['sigstore', 'kyverno', 'gatekeeper'])(
  "%s refuses exactly Argo CD's moved containers",
  async (engine, { skip }) => {
    skip(!argocd, "LOCKSTEP_ARGOCD_CASE does not name a folder with Argo CD's manifests");
    const gate = new Gate({ policies: await loadPolicies({ paths: [join(argocd, `policy-${engine}.yaml`)] }) });
    const findingsOf = async (name) => {
      const manifests = parseManifests(readFileSync(join(argocd, name), 'utf8'), name);
      return (await Promise.all(manifests.map((manifest) => gate.judge(manifest)))).flat();
    };
    expect(await findingsOf('argocd-v2.11.0-ha-install.yaml')).toEqual([]);
    expect(
      (await findingsOf('argocd-v2.11.1-ha-install.yaml'))
        .map(({ severity, subject }) => `${severity} ${subject.name} ${subject.container}`)
        .sort(),
    ).toEqual([
      'error argocd-redis-ha-haproxy config-init',
      'error argocd-redis-ha-haproxy haproxy',
      'error argocd-redis-ha-server config-init',
      'error argocd-redis-ha-server redis',
      'error argocd-redis-ha-server sentinel',
      'error argocd-redis-ha-server split-brain-fix',
    ]);
  },
);
