import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Scanner } from '../../../../src/update/choose/scanner.js';
import { fakeRegistry, sendError } from '../../../support/fake-registry.js';
import { scratch } from '../../../support/files.js';
import { registryClient, requestLines } from '../../../support/registry-client.js';
import { choose, outcomeOf } from '../../../support/rules.js';

const day = (number) => Date.UTC(2026, 0, number);

/** `images` gives each tag's options, or just the day of its build. */
async function repository(strategy, images) {
  const registry = await fakeRegistry();
  const push = (tag, image) => registry.push(`app:${tag}`, typeof image === 'number' ? { created: day(image) } : image);
  const digests = Object.fromEntries(Object.entries(images).map(([tag, image]) => [tag, push(tag, image)]));
  const run = (current, settings, options) =>
    choose(`${registry.host}/app`, current, { settings: { 'update-strategy': strategy, ...settings }, ...options });
  return { registry, digests, push, run };
}

describe('newest-build', () => {
  test('a rate limit on the newest manifests chooses nothing, least of all an older tag', async () => {
    const { registry, run } = await repository('newest-build', { '1.42.0': 1, '1.47.0': 2, '1.48.0': 3 });
    registry.intercept = (request, response) =>
      /manifests\/1\.4[78]/.test(request.url) && (sendError(response, 429, 'TOOMANYREQUESTS'), true);
    const choice = await run('1.47.0');
    expect(outcomeOf(choice)).toBe('unknown');
    expect(choice.findings).toMatchObject([{ code: 'scan-incomplete', message: expect.stringContaining('1.48.0') }]);
  });

  test('a hotfix outside the filter is kept, unless downgrades are allowed', async () => {
    const { run, push } = await repository('newest-build', { b1_RC: 1, b2: 2 });
    const filter = { 'allow-tags': 'regexp:_RC$' };
    expect(await run('b2', filter)).toMatchObject({ status: 'held', held: [{ tag: 'b1_RC' }] });
    expect(outcomeOf(await run('b2', { ...filter, 'lockstep/allow-downgrade': 'true' }))).toBe('update b1_RC');
    push('b3_RC', 3);
    expect(outcomeOf(await run('b2', filter))).toBe('update b3_RC');
  });

  test.each(['aaa', 'fff'])(
    'reproducible builds are not ranked by name, so %s stays with a warning',
    async (current) => {
      const { run } = await repository('newest-build', { fff: { created: 0 }, aaa: { created: 0 } });
      expect(await run(current)).toMatchObject({
        status: 'held',
        findings: [{ code: 'order-unknown', severity: 'warning' }],
      });
    },
  );

  test("reproducible builds are ranked by the OCI annotation's date", async () => {
    const at = (date) => ({ created: 0, annotations: { 'org.opencontainers.image.created': date } });
    const { run } = await repository('newest-build', {
      fff: at('2026-01-01T00:00:00Z'),
      aaa: at('2026-01-02T00:00:00Z'),
    });
    expect(await run('fff')).toMatchObject({ next: { tag: 'aaa' }, findings: [] });
  });

  test('nothing is known to be newer than an undated image', async () => {
    const { run } = await repository('newest-build', { hotfix: { created: 0 }, b1: 1 });
    expect(outcomeOf(await run('hotfix'))).toBe('held');
  });

  test('different images with one date are a warning, and the current one stays', async () => {
    const { run } = await repository('newest-build', { aaa: 1, fff: 1 });
    expect(await run('aaa')).toMatchObject({ status: 'held', findings: [{ code: 'order-unknown' }] });
  });

  test('two tags of one image give one stable choice', async () => {
    const same = { created: day(2), content: 'same' };
    const { run } = await repository('newest-build', { old: 1, '07bfd25': same, latest: same });
    expect(outcomeOf(await run('old'))).toBe('update 07bfd25');
    expect(outcomeOf(await run('07bfd25'))).toBe('up-to-date');
    expect(outcomeOf(await run('latest'))).toBe('up-to-date');
    expect(outcomeOf(await run('latest', { 'ignore-tags': 'latest' }))).toBe('update 07bfd25');
  });

  test('a pinned image is dated by its digest, not by where its tag points now', async () => {
    const { run, push, digests } = await repository('newest-build', { main: 1, b2: 2 });
    push('main', { created: day(3), content: 'moved' });
    const current = { tag: 'main', digest: digests.main };
    expect(outcomeOf(await run(current, { 'allow-tags': 'regexp:^b' }))).toBe('update b2');
    expect(outcomeOf(await run(current))).toBe('update main');
  });

  test('builds for other platforms and other variants do not count', async () => {
    const arm = (number) => ({ created: day(number), platforms: ['linux/arm64'] });
    const { run } = await repository('newest-build', {
      '1.0-slim': arm(1),
      '1.1-slim': arm(2),
      '1.2-slim': 3,
      1.3: arm(4),
    });
    expect(await run('1.0-slim', { platforms: 'linux/arm64' })).toMatchObject({ next: { tag: '1.1-slim' }, held: [] });
  });

  test('a rollback holds every build up to the one that was left', async () => {
    const { run, push } = await repository('newest-build', { c: 1, b: 2, a: 3 });
    const options = { rolledBackFrom: async () => [{ tag: 'a' }] };
    expect(outcomeOf(await run('c', {}, options))).toBe('held');
    push('d', 4);
    expect(outcomeOf(await run('c', {}, options))).toBe('update d');
  });

  test.each([
    ['latest-last', 'update c'],
    ['latest-first', 'update a'],
  ])("a registry's %s order stands in for dates", async (tagOrder, outcome) => {
    const { registry, run } = await repository('newest-build', { a: 1, b: 3, c: 2 });
    const endpoints = [{ prefix: registry.host, api: registry.url, tagOrder }];
    expect(outcomeOf(await run('b', {}, { client: { endpoints } }))).toBe(outcome);
    expect(requestLines(registry).filter((line) => line.includes('/blobs/'))).toEqual([]);
  });

  test("each digest's metadata is read once, however many applications and runs", async () => {
    const images = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`build-${index}`, index]));
    const { registry, run } = await repository('newest-build', images);
    const cacheDir = scratch();
    const cycle = async () => {
      const client = registryClient({ cacheDir });
      const scanner = new Scanner(client);
      const choices = await Promise.all(['build-1', 'build-2', 'build-59'].map((tag) => run(tag, {}, { scanner })));
      expect(choices.map(outcomeOf)).toEqual(['update build-59', 'update build-59', 'up-to-date']);
    };
    await cycle();
    expect(requestLines(registry).filter((line) => line.includes('/blobs/'))).toHaveLength(60);
    registry.requests.length = 0;
    await cycle();
    expect(requestLines(registry).filter((line) => line.startsWith('GET'))).toEqual([
      expect.stringContaining('tags/list'),
    ]);
    expect(registry.requests.length).toBeLessThan(30);
  });
});

describe('last-pushed', () => {
  const first = { created: day(1), content: 'first' };

  test('a later push of an old build wins, across runs', async () => {
    const { run, push } = await repository('last-pushed', { a: first, b: 2 });
    const cache = scratch();
    expect(await run('b', {}, { cache })).toMatchObject({ status: 'held', findings: [{ code: 'order-unknown' }] });
    push('c', first);
    expect(outcomeOf(await run('b', {}, { cache }))).toBe('update c');
    expect(outcomeOf(await run('c', {}, { cache }))).toBe('up-to-date');
  });

  test('a tag that drops out of one list does not come back as new', async () => {
    const { registry, run, push } = await repository('last-pushed', { a: first });
    const cache = scratch();
    await run('a', {}, { cache });
    push('b', 2);
    registry.untag('app:a');
    await run('b', {}, { cache });
    push('a', first);
    expect(outcomeOf(await run('b', {}, { cache }))).toBe('up-to-date');
  });

  test('age counts from when the tag was first seen', async () => {
    const { run, push } = await repository('last-pushed', { a: first });
    const [cache, settings] = [scratch(), { 'lockstep/minimum-age': '1d' }];
    await run('a', settings, { cache, now: day(10) });
    push('b', first);
    expect(outcomeOf(await run('a', settings, { cache, now: day(11) }))).toBe('held');
    expect(outcomeOf(await run('a', settings, { cache, now: day(12) }))).toBe('update b');
  });

  test.each(['{"version": 1, "se', '{"version": 2, "seen": {"a": 1}}'])('the record %s moves nothing', async (text) => {
    const { run } = await repository('last-pushed', { a: first, b: 2 });
    const cache = scratch();
    await run('a', {}, { cache });
    writeFileSync(join(cache, 'first-seen', readdirSync(join(cache, 'first-seen'))[0]), text);
    expect(outcomeOf(await run('a', {}, { cache }))).toBe('held');
  });

  test('a record that cannot be kept is not passed over in silence', async () => {
    const { run } = await repository('last-pushed', { a: first });
    const choice = await run('a', {}, { cache: scratch({ 'first-seen': 'a file' }) });
    expect(choice).toMatchObject({
      status: 'unknown',
      findings: [{ message: expect.stringContaining('cannot be kept') }],
    });
  });
});
