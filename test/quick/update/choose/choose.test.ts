import { describe, expect, test } from 'vitest';
import { pullSecretCredentials } from '../../../../src/registry/credentials/pull-secret.js';
import { chooseUpdate, MAX_REFUSALS } from '../../../../src/update/choose/choose.js';
import { Scanner } from '../../../../src/update/choose/scanner.js';
import { fakeRegistry, sendError } from '../../../support/fake-registry.js';
import { secret } from '../../../support/objects.js';
import { registryClient, requestLines } from '../../../support/registry-client.js';
import { choose, outcomeOf, ruleFor } from '../../../support/rules.js';

async function repository(tags, options) {
  const registry = await fakeRegistry(options);
  const digests = Object.fromEntries(tags.map((tag) => [tag, registry.push(`app:${tag}`)]));
  return { registry, digests, app: `${registry.host}/app` };
}
const summary = ({ findings }) => findings.map(({ code, severity }) => `${severity} ${code}`);
const failing = (path, status, code) => (request, response) =>
  request.url.includes(path) && (sendError(response, status, code), true);

describe('scanning', () => {
  test('idle rules on one repository share one request, for the tag list', async () => {
    const { registry, app, digests } = await repository(['1.0.0', '1.1.0', '2.0.0']);
    const never = () => Promise.reject(new Error('an idle run has nothing to ask'));
    const context = { scanner: new Scanner(registryClient()), gate: never, rolledBackFrom: never };
    const settings = { platforms: 'linux/amd64', 'lockstep/minimum-age': '1h' };
    const choices = await Promise.all([
      chooseUpdate(await ruleFor(`${app}:1.x`), { tag: '1.1.0' }, context),
      chooseUpdate(await ruleFor(app, settings), { tag: '2.0.0', digest: digests['2.0.0'] }, context),
    ]);
    expect(choices).toMatchObject(['1.1.0', '2.0.0'].map((newest) => ({ status: 'up-to-date', newest, findings: [] })));
    expect(requestLines(registry)).toEqual([expect.stringContaining('GET /v2/app/tags/list')]);
  });

  test("a rule without credentials does not get another's scan", async () => {
    const { registry, app } = await repository(['1.0.0', '1.1.0'], { login: 'ann:pw' });
    const config = JSON.stringify({ auths: { [registry.host]: { username: 'ann', password: 'pw' } } });
    const credentials = [pullSecretCredentials(secret('pull', { '.dockerconfigjson': config }))];
    const scanner = new Scanner(registryClient());
    expect(outcomeOf(await choose(app, '1.0.0', { scanner, credentials }))).toBe('update 1.1.0');
    const stranger = await choose(app, '1.0.0', { scanner });
    expect([stranger.status, summary(stranger)]).toEqual(['unknown', ['unknown image-unverifiable']]);
  });

  test.each(['last=', 'manifests/1.2.0'])('a failure at %s chooses nothing', async (path) => {
    const { registry, app } = await repository(['1.0.0', '1.1.0', '1.2.0'], { pageSize: 2 });
    registry.intercept = failing(path, 500, 'UNKNOWN');
    const choice = await choose(app, '1.0.0');
    expect([outcomeOf(choice), summary(choice)]).toEqual(['unknown', ['unknown scan-incomplete']]);
  });

  test('a repository that does not exist is an error', async () => {
    const { app } = await repository(['1.0.0']);
    expect(summary(await choose(`${app}s`, '1.0.0'))).toEqual(['error image-missing']);
  });

  test('a filter that matches nothing is never "up to date"', async () => {
    const { app } = await repository(['1.0.0']);
    expect(await choose(`${app}:1.x`, '1.0.0', { settings: { 'allow-tags': 'regexp:^v' } })).toMatchObject({
      status: 'failed',
      findings: [
        {
          code: 'no-matching-tag',
          message: 'the repository has 1 tag, and none fits the semver strategy, the range 1.x and the filter ^v',
          image: app,
          subject: { name: 'shop' },
          location: { file: 'app.yaml', line: 7 },
        },
      ],
    });
  });

  test('a current tag that does not exist is an error, or a warning if it is replaced', async () => {
    const { app } = await repository(['1.0.0', '1.2.0']);
    const typo = await choose(app, '1.20.0');
    expect([outcomeOf(typo), summary(typo)]).toEqual(['failed', ['error image-missing', 'info update-held']]);
    expect(typo.findings[0].fix).toContain('1.2.0');
    const collected = await choose(app, '0.9.0');
    expect([outcomeOf(collected), summary(collected)]).toEqual(['update 1.2.0', ['warning image-missing']]);
  });

  test('the same tag is written where another repository is named now', async () => {
    const { app } = await repository(['1.0.0']);
    expect(outcomeOf(await choose(app, { tag: '1.0.0', elsewhere: true }))).toBe('update 1.0.0');
  });
});

describe('the gate', () => {
  const verdict = (severity) => [
    { code: 'policy-denied', severity, message: 'the policy refuses it', fix: 'Sign it.' },
  ];
  const gateFor = (tag, severity) => async (image) => (image.tag === tag ? verdict(severity) : []);

  test('a refused tag gives way to the next best, and the result says why', async () => {
    const { app } = await repository(['1.0.0', '1.1.0', '1.2.0']);
    expect(await choose(app, '1.0.0', { gate: gateFor('1.2.0', 'error') })).toMatchObject({
      status: 'update',
      current: { tag: '1.0.0' },
      next: { tag: '1.1.0' },
      newest: '1.2.0',
      held: [{ tag: '1.2.0', reason: 'the policy refuses it (policy-denied)' }],
      findings: [{ code: 'update-held', severity: 'info', image: `${app}:1.2.0`, fix: 'Sign it.' }],
    });
    expect(outcomeOf(await choose(app, '1.1.0', { gate: gateFor('1.2.0', 'error') }))).toBe('held');
  });

  test.each([
    ['unknown', 'unknown'],
    ['warning', 'update 1.2.0'],
  ])('a verdict of %s is passed on, and ends as %s', async (severity, outcome) => {
    const { app } = await repository(['1.0.0', '1.1.0', '1.2.0']);
    const choice = await choose(app, '1.0.0', { gate: gateFor('1.2.0', severity) });
    expect([outcomeOf(choice), summary(choice)]).toEqual([outcome, [`${severity} policy-denied`]]);
  });

  test('one that refuses everything is not asked about every tag', async () => {
    const { app } = await repository(Array.from({ length: 30 }, (_, minor) => `1.${minor}.0`));
    let asked = 0;
    const choice = await choose(app, '1.0.0', { gate: async () => (asked++, verdict('error')) });
    expect([choice.status, asked, choice.findings.length]).toEqual(['held', MAX_REFUSALS, 2]);
  });

  test('a signature key that was not supplied chooses nothing', async () => {
    const { app } = await repository(['1.0.0', '1.1.0']);
    const rule = { ...(await ruleFor(app)), cosignKey: { secretName: 'keys', key: 'cosign.pub' } };
    const choice = await chooseUpdate(rule, { tag: '1.0.0' }, { scanner: new Scanner(registryClient()) });
    expect([outcomeOf(choice), summary(choice)]).toEqual(['unknown', ['unknown policy-not-evaluated']]);
  });
});

describe('holds', () => {
  test("a person's rollback stands until a newer tag appears", async () => {
    const { registry, app } = await repository(['0.1.3', '0.1.5', '0.1.6']);
    const rolledBackFrom = async () => [{ tag: '0.1.6' }];
    expect(await choose(`${app}:~0.1`, '0.1.3', { rolledBackFrom })).toMatchObject({
      status: 'held',
      findings: [{ message: '0.1.6 and 0.1.5 were passed over: a person rolled back from 0.1.6' }],
    });
    const settings = { 'lockstep/hold-rollback': 'false' };
    expect(outcomeOf(await choose(app, '0.1.3', { rolledBackFrom, settings }))).toBe('update 0.1.6');
    registry.push('app:0.1.7');
    expect(outcomeOf(await choose(`${app}:~0.1`, '0.1.3', { rolledBackFrom }))).toBe('update 0.1.7');
  });

  test('an image must reach the minimum age', async () => {
    const { registry, app } = await repository(['1.0.0']);
    const [now, hour] = [Date.UTC(2026, 0, 30), 3_600_000];
    registry.push('app:1.1.0', { created: now - 120 * hour });
    registry.push('app:1.2.0', { created: now - hour });
    registry.push('app:1.3.0', { created: 0 });
    const settings = { 'lockstep/minimum-age': '3d' };
    expect(await choose(app, '1.0.0', { settings, now })).toMatchObject({
      next: { tag: '1.1.0' },
      held: [
        { reason: expect.stringContaining('no real build date') },
        { reason: 'the minimum age of 3d is not reached' },
      ],
    });
    expect(outcomeOf(await choose(app, '1.1.0', { settings, now: now + 71 * hour }))).toBe('update 1.2.0');
  });

  test('a tag must have every platform', async () => {
    const { registry, app } = await repository(['1.0.0', '1.2.0']);
    registry.push('app:1.1.0', { platforms: ['linux/amd64', 'linux/arm64/v8'] });
    expect(await choose(app, '1.0.0', { settings: { platforms: 'linux/amd64,linux/arm64' } })).toMatchObject({
      next: { tag: '1.1.0' },
      held: [{ tag: '1.2.0', reason: 'there is no build for linux/arm64' }],
    });
  });

  test('a newer version without the current suffix is named', async () => {
    const { app } = await repository(['1.0.0-alpine', '1.0.0', '1.1.0']);
    expect(await choose(app, '1.0.0-alpine')).toMatchObject({
      status: 'held',
      held: [{ tag: '1.1.0', reason: expect.stringContaining('-alpine') }],
    });
  });

  test('a listed tag whose image is gone is passed over', async () => {
    const { registry, app } = await repository(['1.0.0', '1.1.0', '1.2.0']);
    registry.intercept = failing('manifests/1.2.0', 404, 'MANIFEST_UNKNOWN');
    expect(await choose(app, '1.0.0')).toMatchObject({ next: { tag: '1.1.0' }, held: [{ tag: '1.2.0' }] });
  });
});

describe('digests', () => {
  const settings = { 'update-strategy': 'digest' };

  test("a pinned image gets the new tag's digest, which is what the gate sees", async () => {
    const { app, digests } = await repository(['1.0.0', '1.1.0']);
    const seen = [];
    const gate = async (image) => (seen.push(image), []);
    const { next } = await choose(app, { tag: '1.0.0', digest: digests['1.0.0'] }, { gate });
    expect(next).toMatchObject({ tag: '1.1.0', digest: digests['1.1.0'] });
    expect(seen).toEqual([next]);
    expect((await choose(app, '1.0.0')).next).not.toHaveProperty('digest');
    expect(outcomeOf(await choose(app, { digest: digests['1.1.0'] }))).toBe('up-to-date');
  });

  test('pin-digest adds a digest once, or follows the tag as it moves', async () => {
    const { registry, app, digests } = await repository(['1.0.0']);
    const pin = (mode, current) => choose(app, current, { settings: { 'lockstep/pin-digest': mode } });
    const pinned = { tag: '1.0.0', digest: digests['1.0.0'] };
    expect((await pin('once', '1.0.0')).next).toMatchObject(pinned);
    expect(outcomeOf(await pin('always', pinned))).toBe('up-to-date');
    const digest = registry.push('app:1.0.0', { content: 'rebuilt' });
    expect(outcomeOf(await pin('once', pinned))).toBe('up-to-date');
    expect((await pin('always', pinned)).next).toMatchObject({ digest });
  });

  test('two tags of one repository each keep their own name and digest', async () => {
    const { registry, app, digests } = await repository(['develop', 'main']);
    const digest = registry.push('app:develop', { content: 'moved' });
    const scanner = new Scanner(registryClient());
    const follow = (tag) => choose(`${app}:${tag}`, { tag, digest: digests[tag] }, { settings, scanner });
    expect((await follow('develop')).next).toMatchObject({ tag: 'develop', digest });
    expect(outcomeOf(await follow('main'))).toBe('up-to-date');
    expect(requestLines(registry)).toEqual(['HEAD /v2/app/manifests/develop', 'HEAD /v2/app/manifests/main']);
  });

  test('a followed tag that does not exist matches nothing', async () => {
    const { app } = await repository(['main']);
    expect(summary(await choose(`${app}:mian`, 'main', { settings }))).toEqual(['error no-matching-tag']);
  });

  test('a digest that was rolled back from is held until the tag moves on', async () => {
    const { registry, app, digests } = await repository(['main']);
    const digest = registry.push('app:main', { content: 'bad' });
    const rolledBackFrom = async () => [{ tag: 'main', digest }];
    const run = () => choose(`${app}:main`, { tag: 'main', digest: digests.main }, { settings, rolledBackFrom });
    expect(outcomeOf(await run())).toBe('held');
    registry.push('app:main', { content: 'mended' });
    expect(outcomeOf(await run())).toBe('update main');
  });
});
