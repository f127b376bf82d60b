import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { authority, PASSES, startWebhook } from '../../support/admission.js';
import { application, chartFiles } from '../../support/applications.js';
import { lockstep } from '../../support/cli.js';
import { fakeRegistry, sendError } from '../../support/fake-registry.js';
import { scratch, writeFiles } from '../../support/files.js';
import { deployment, object, secret } from '../../support/objects.js';
import { newAuthority } from '../../support/tls.js';
import { until } from '../../support/wait.js';

const registry = await fakeRegistry();
registry.push('shop:1');
const SHOP = `${registry.host}/shop`;
const shop = (image, options) => deployment('shop', image, { namespace: 'shop', ...options });
const warned = (text) => ({ allowed: true, warnings: [expect.stringContaining(text)] });

describe('workloads', () => {
  test('only a new image that is missing is refused', async () => {
    const { review } = await startWebhook();
    expect(await review(shop(`${SHOP}:1`))).toEqual(PASSES);
    expect(await review(shop(`${SHOP}:2`), shop(`${SHOP}:1`))).toMatchObject({ allowed: false });
    expect(await review(shop(`${SHOP}:2`, { spec: { replicas: 0 } }), shop(`${SHOP}:2`))).toEqual(PASSES);
    expect(await review(shop(`${SHOP}:2`), null, { subResource: 'status' })).toEqual(PASSES);
    expect(await review(shop(`${SHOP}:2`, { container: { imagePullPolicy: 'Never' } }))).toMatchObject(warned('Never'));
    expect(await review(shop(`${SHOP}:1`, { container: { args: [`--image=${SHOP}:2`] } }))).toMatchObject(
      warned('does not exist'),
    );
  });

  test("a pull secret is taken from the workload's own namespace only", async () => {
    const locked = await fakeRegistry({ login: 'team:pass' });
    locked.push('shop:1');
    const config = JSON.stringify({ auths: { [locked.host]: { username: 'team', password: 'pass' } } });
    const { review } = await startWebhook({
      objects: [secret('pull', { '.dockerconfigjson': config }, { namespace: 'shop' })],
    });
    const pulling = (tag, namespace) =>
      shop(`${locked.host}/shop:${tag}`, { namespace, pod: { imagePullSecrets: [{ name: 'pull' }] } });
    expect(await review(pulling('1', 'shop'))).toEqual(PASSES);
    expect((await review(pulling('2', 'shop'))).message).toContain('Did you mean 1?');
    expect(await review(pulling('2', 'other'))).toMatchObject(warned('missing or private'));
  });

  test('a registry outside --admission-registries is not asked', async () => {
    const other = await fakeRegistry();
    const { review } = await startWebhook({ registries: [registry.host] });
    expect(await review(shop(`${other.host}/shop:2`))).toEqual(PASSES);
    expect(other.requests).toEqual([]);
  });
});

describe('it causes no outage', () => {
  test.each([401, 403, 412, 429, 500])('a registry that answers %i gives a warning', async (status) => {
    const faulty = await fakeRegistry();
    faulty.intercept = (_, response) => (sendError(response, status, 'FAULT'), true);
    const { review } = await startWebhook();
    expect(await review(shop(`${faulty.host}/shop:2`))).toMatchObject(warned(`${faulty.host}/shop:2`));
  });

  test('so does one that drops connections, or does not show a repository that was in use', async () => {
    const down = await fakeRegistry();
    down.intercept = (_, response) => (response.destroy(), true);
    const { review } = await startWebhook();
    expect(await review(shop(`${down.host}/shop:2`))).toMatchObject(warned('could not be checked'));
    expect(await review(shop(`${SHOP}-hidden:2`), shop(`${SHOP}-hidden:1`))).toMatchObject(
      warned('missing or private'),
    );
  });

  test("it answers within the API server's limit, and a slow fetch goes on and is shared", async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    const files = chartFiles('app', { image: { repository: SHOP } });
    const webhook = await startWebhook({ files, beforeOpen: () => held, concurrency: 2 });
    const typo = application('shop', { helm: { valuesObject: { image: { tag: '2' } } } });
    const hurried = () => webhook.review(typo, null, { path: '/validate?timeout=100ms' });
    try {
      expect(await hurried()).toMatchObject(warned('took over'));
      expect(await hurried()).toMatchObject(warned('took over'));
      expect(await webhook.review(typo)).toMatchObject(warned('busy'));
      await until('both wait for the fetch', () => webhook.opened.length === 2);
      expect(webhook.stores).toBe(1);
    } finally {
      release();
    }
    await until('the work has ended', async () =>
      /^lockstep_admission_reviews_in_progress 0/m.test(await webhook.metrics.metrics()),
    );
    expect(await webhook.review(typo)).toMatchObject({ allowed: false });
    expect(webhook.stores).toBe(2);
    const metrics = await webhook.metrics.metrics();
    expect(metrics).toContain('lockstep_admission_incomplete_total{reason="timeout"} 2');
    expect(metrics).toContain(
      'lockstep_admission_requests_total{kind="Application",result="refused",dry_run="false"} 1',
    );
  });

  test('a request under way is answered when the process stops', async () => {
    const silent = await fakeRegistry();
    silent.intercept = () => true;
    const webhook = await startWebhook();
    const answer = webhook.review(shop(`${silent.host}/shop:2`));
    await until('the registry is asked', () => silent.requests.length > 0);
    webhook.stop();
    expect(await answer).toMatchObject(warned('stopping'));
    await silent.close();
  });

  test('a fault of its own gives a warning', async () => {
    const webhook = await startWebhook({ beforeOpen: () => Promise.reject(new TypeError('two\nlines')) });
    expect(await webhook.review(application('shop', { helm: { values: 'a: 1' } }))).toMatchObject(warned('two lines'));
  });

  test('what is no review gets an HTTP error', async () => {
    const { send, review } = await startWebhook();
    for (const body of ['', '{', '[]', '{"request":{"uid":"1"}}']) expect((await send(body)).status).toBe(400);
    expect((await send('', { path: '/other' })).status).toBe(404);
    expect((await send('', { method: 'GET' })).status).toBe(405);
    expect((await send('', { headers: { 'content-length': 8 * 2 ** 20 } })).status).toBe(413);
    expect(await review(shop(`${SHOP}:1`))).toEqual(PASSES);
  });

  test('many findings are cut short', async () => {
    const { review } = await startWebhook({ warnOnly: true });
    const containers = Array.from({ length: 9 }, (_, index) => ({ name: `c${index}`, image: `${SHOP}:x${index}` }));
    const { warnings } = await review(object('v1', 'Pod', 'many', { namespace: 'shop', spec: { containers } }));
    expect(warnings.slice(6)).toEqual(['And 3 more such findings.']);
  });
});

describe('who is refused', () => {
  const typo = shop(`${SHOP}:2`);

  test('people and the console are; controllers are not', async () => {
    const { review } = await startWebhook({ warnUsers: ['ci-*'] });
    const allowed = async (user) =>
      (await review(typo, null, { user: user.replace(/^sa:/, 'system:serviceaccount:') })).allowed;
    for (const user of ['ada', 'sa:argocd:argocd-server', 'sa:tenant:argocd-application-controller']) {
      expect(await allowed(user), user).toBe(false);
    }
    const controllers = [
      'argocd:argocd-application-controller',
      'argocd:argocd-applicationset-controller',
      'argocd:argocd-image-updater',
      'lockstep:lockstep-update',
      'kube-system:cronjob-controller',
    ];
    for (const user of [...controllers.map((name) => `sa:${name}`), 'ci-bot'])
      expect(await allowed(user), user).toBe(true);
  });

  test.each([
    ['warn-only mode', { warnOnly: true }, typo],
    ["the controller's dry run", { dryRun: true }, typo],
    ['the annotation', {}, shop(`${SHOP}:2`, { annotations: { 'lockstep/admission': 'warn' } })],
    ['an owner', {}, { ...typo, metadata: { ...typo.metadata, ownerReferences: [{ controller: true }] } }],
  ])('%s turns the refusal into a warning', async (_, options, workload) => {
    expect(await (await startWebhook(options)).review(workload)).toMatchObject(warned('Did you mean 1?'));
  });
});

describe('certificate files', () => {
  test('are taken up without a restart, but not while they are broken', async () => {
    const webhook = await startWebhook();
    const next = await newAuthority();
    const { cert, key } = await next.issue('127.0.0.1');
    writeFiles(webhook.folder, { 'tls.crt': `\ufeff${cert.replaceAll('\n', '\r\n')}` });
    await until('the mismatch is noticed', () => webhook.logs.some(({ error }) => error?.includes('do not match')));
    expect(await webhook.review(shop(`${SHOP}:1`))).toEqual(PASSES);
    writeFiles(webhook.folder, { 'tls.key': Buffer.from(`\ufeff${key.trim().replaceAll('\n', '\r\n')}`, 'utf16le') });
    await until('the new one is served', () => webhook.review(shop(`${SHOP}:1`), null, { ca: next.pem }));
  });

  test('with a client CA, only its clients are answered', async () => {
    const { review } = await startWebhook({ clientCaFile: join(scratch({ 'ca.crt': authority.pem }), 'ca.crt') });
    await expect(review(shop(`${SHOP}:1`))).rejects.toThrow();
    expect(await review(shop(`${SHOP}:1`), null, await authority.issue('api-server'))).toEqual(PASSES);
  });

  test.each([
    [['--admission-cert-file=tls.crt'], 'give both'],
    [['--admission-cert-file=tls.crt', '--admission-key-file=tls.crt'], 'no PEM certificate'],
    [['--dry-run'], 'can store no certificate'],
  ])('%j is refused at the start', async (flags, message) => {
    const result = await lockstep(['controller', '--jobs=admission', ...flags], { cwd: scratch({ 'tls.crt': 'x' }) });
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  });
});
