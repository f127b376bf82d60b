import { randomBytes } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { checkApplications } from '../../src/argocd/check.js';
import { shadowFindings } from '../../src/argocd/shadow-findings.js';
import { Gate } from '../../src/gate/gate.js';
import { parseManifests } from '../../src/manifests/manifest.js';
import { RegistryClient } from '../../src/registry/client.js';
import { imageUses } from '../../src/workloads/images.js';
import { application, chartAt, parameters, pinning, repositoriesOf } from '../support/applications.js';
import { REGISTRY } from '../support/cluster.js';
import { pushImage } from '../support/images.js';
import { deployment, toYaml } from '../support/objects.js';

const unique = (name) => `${name}-${randomBytes(4).toString('hex')}`;
const UPDATED = { annotations: { 'argocd-image-updater.argoproj.io/image-list': 'host:5000/app' } };

describe.concurrent("an Application's findings", () => {
  const check = (files, written = application('shop')) =>
    checkApplications(parseManifests(toYaml(written), 'shop.yaml'), { repositories: repositoriesOf(files) });
  const summary = (findings) => findings.map(({ severity, code, location }) => `${severity} ${code} ${location.file}`);
  const overlay = (newTag, images) => ({
    'app/web.yaml': [deployment('web', 'host:5000/app'), deployment('db', 'db:1')],
    'app/kustomization.yaml': { resources: ['web.yaml'], images: [{ name: 'host:5000/app', newTag }] },
    'app/.argocd-source-shop.yaml': { kustomize: { images } },
  });
  const spec = (tag) => parameters({ 'image.tag': tag });

  test.for([
    ["an updater's newer tag over a file's", { ...chartAt('1.0.0'), ...pinning('1.2.0') }, {}, UPDATED, []],
    [
      "an updater's digest for the typed tag",
      { ...chartAt('1'), ...pinning(`main@sha256:${'a'.repeat(64)}`) },
      spec('main'),
      {},
      [],
    ],
    [
      'a newer tag in a file',
      { ...chartAt('1.3.0'), ...pinning('1.2.0') },
      {},
      UPDATED,
      ['error override-shadowed app/values.yaml'],
    ],
    [
      'an older tag in the spec, with an updater',
      { ...chartAt('1'), ...pinning('1.2.0') },
      spec('1.1.0'),
      UPDATED,
      ['warning override-shadowed shop.yaml'],
    ],
    [
      'an older tag in the spec, with none',
      { ...chartAt('1'), ...pinning('1.2.0') },
      spec('1.1.0'),
      {},
      ['error override-shadowed shop.yaml'],
    ],
    ['the same tag in the spec', { ...chartAt('1'), ...pinning('1.2.0') }, spec('1.2.0'), {}, []],
    [
      'a parameter that the file leaves out',
      { ...chartAt('1'), ...pinning('2') },
      parameters({ 'ingress.host': 'hunter2' }),
      UPDATED,
      ['error override-shadowed shop.yaml'],
    ],
    [
      'a tag in the shared override file',
      { ...chartAt('1'), ...pinning('2'), 'app/.argocd-source.yaml': spec('3') },
      {},
      UPDATED,
      ['error override-shadowed app/.argocd-source.yaml'],
    ],
    [
      "a kustomization's newer tag",
      overlay('2.0', ['host:5000/app:1.0']),
      {},
      UPDATED,
      ['error override-shadowed app/kustomization.yaml'],
    ],
    [
      'another image that the file leaves out',
      overlay('1.0', ['host:5000/app:2.0']),
      { kustomize: { images: ['db:0.9'] } },
      UPDATED,
      ['error override-shadowed shop.yaml'],
    ],
  ])('%s', async ([, files, source, metadata, expected]) => {
    const findings = await shadowFindings((await check(files, application('shop', source, metadata))).shadows);
    expect(summary(findings)).toEqual(expected);
    expect(JSON.stringify(findings)).not.toContain('hunter2');
  });

  test('a rollback that has just been typed beneath an override is an error', async () => {
    const [base, head] = await Promise.all(
      ['1.1.0', '1.0.0'].map((tag) =>
        check({ ...chartAt(tag), ...pinning('1.2.0') }, application('shop', {}, UPDATED)),
      ),
    );
    expect(summary(await shadowFindings(head.shadows, { base: base.shadows }))).toEqual([
      'error override-shadowed app/values.yaml',
    ]);
    expect(await shadowFindings(head.shadows, { base: head.shadows })).toEqual([]);
  });

  test('a typed tag that does not exist is missing, although an override hides it', async (context) => {
    const repository = `${REGISTRY}/${unique('typo')}`;
    await pushImage(`${repository}:1.2.0`);
    const registry = new RegistryClient({});
    context.onTestFinished(() => registry.close());
    const { manifests, shadows } = await check(
      { ...chartAt('1.0.99', repository), ...pinning('1.2.0') },
      application('shop', {}, UPDATED),
    );
    const findings = await shadowFindings(shadows, { gate: new Gate({ registry }) });
    expect(summary(findings)).toEqual([
      'error image-missing app/values.yaml',
      'error override-shadowed app/values.yaml',
    ]);
    expect(findings[0].image).toBe(`${repository}:1.0.99`);
    expect(manifests[0].locate(imageUses(manifests[0].object)[0].path)).toEqual({
      file: 'app/.argocd-source-shop.yaml',
      line: 4,
    });
  });

  test('the registry is not asked for a hidden tag that the template would respell', async () => {
    const files = { ...chartAt('1.3.0'), ...pinning('1.2.0') };
    const template = 'app/templates/deployment.yaml';
    const { shadows } = await check({ ...files, [template]: files[template].replace('}}:{{', '}}:v{{') });
    const gate = { judgeCandidate: vi.fn() };
    expect(summary(await shadowFindings(shadows, { gate }))).toEqual(['error override-shadowed app/values.yaml']);
    expect(gate.judgeCandidate).not.toHaveBeenCalled();
  });

  test('a Secret that changes at each render is named by its key alone', async () => {
    const template =
      'apiVersion: v1\nkind: Secret\nmetadata: {name: redis}\nstringData:\n  user: admin\n  auth: hunter{{ randAlphaNum 24 }}\n';
    const { findings } = await check({ ...chartAt('1'), 'app/templates/secret.yaml': template });
    expect(findings).toMatchObject([
      { code: 'unstable-secret', subject: { name: 'redis' }, message: expect.stringContaining('for auth at') },
    ]);
    expect(JSON.stringify(findings)).not.toContain('hunter');
    expect(
      (await check({ ...chartAt('1'), 'app/templates/secret.yaml': template.replace(/\{\{.*/, '') })).findings,
    ).toEqual([]);
  });

  test('an app of apps is followed, even when it holds itself', async () => {
    const root = application('root', { path: 'apps' });
    const { applications, findings } = await check(
      { ...chartAt('1'), 'apps/all.yaml': [root, application('shop'), application('plugin', { plugin: {} })] },
      root,
    );
    expect(applications.map((one) => `${one.application.name} ${one.manifests.length}`)).toEqual([
      'root 3',
      'shop 1',
      'plugin 0',
    ]);
    expect(summary(findings)).toEqual(['unknown not-rendered apps/all.yaml']);
  });
});
