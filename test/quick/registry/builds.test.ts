import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fitsPlatform, parsePlatform } from '../../../src/registry/platform.js';
import { fakeRegistry } from '../../support/fake-registry.js';
import { scratch } from '../../support/files.js';
import { OCI_MANIFEST, part } from '../../support/images.js';
import { imageAt, registryClient, requestLines } from '../../support/registry-client.js';

const CREATED = 'org.opencontainers.image.created';
const day = (number) => Date.UTC(2024, 0, number);

describe('one image', () => {
  async function buildsOf(options, query) {
    const registry = await fakeRegistry();
    registry.push('app:1', options);
    return { registry, ...(await registryClient().build(imageAt(registry, 'app:1'), query)) };
  }

  test('has a date and labels, and only the wanted platform is read', async () => {
    const image = { platforms: ['linux/amd64', 'linux/arm64', 'linux/s390x'], created: day(5), labels: { a: 'b' } };
    const { builds, registry } = await buildsOf(image, { platforms: [parsePlatform('linux/arm64/v8')] });
    expect(builds).toEqual([{ platform: { os: 'linux', architecture: 'arm64' }, created: day(5), labels: { a: 'b' } }]);
    expect(registry.requests).toHaveLength(4);
    expect((await buildsOf({}, { platforms: [parsePlatform('linux/arm64')] })).builds).toEqual([]);
  });

  test.each([
    [{ created: day(5), labels: { [CREATED]: '2020-01-01T00:00:00Z' } }, day(5)],
    [{ created: 0, annotations: { [CREATED]: '2024-01-07T00:00:00Z' }, labels: { [CREATED]: '2020-01-01' } }, day(7)],
    [{ created: '1980-01-01T00:00:01Z', labels: { [CREATED]: '2024-01-09T00:00:00Z' } }, day(9)],
    [{ created: 0, labels: { [CREATED]: 'build 7' } }, undefined],
  ])('a blanked date gives way to the annotation, then the label: %j', async (options, created) => {
    expect((await buildsOf(options)).builds).toMatchObject([{ created }]);
  });

  test('a chart is no image', async () => {
    const registry = await fakeRegistry();
    const config = part('application/vnd.cncf.helm.config.v1+json', {}).descriptor;
    registry.store('chart:1', { manifests: [part(OCI_MANIFEST, { schemaVersion: 2, config, layers: [] })] });
    expect(await registryClient().build(imageAt(registry, 'chart:1'))).toMatchObject({ status: 'found', builds: [] });
  });
});

describe('many tags, across runs', () => {
  async function setUp(count = 40, name = (number) => `1.0.${number}`) {
    const [registry, cacheDir] = [await fakeRegistry(), scratch()];
    for (let number = 1; number <= count; number++) registry.push(`app:${name(number)}`, { created: day(number) });
    async function run(options) {
      registry.requests.length = 0;
      const [client, image] = [registryClient({ cacheDir, ...options }), imageAt(registry, 'app')];
      const answers = await client.builds(image, (await client.tags(image)).tags);
      const dates = Object.fromEntries([...answers].map(([tag, one]) => [tag, one.builds?.[0].created ?? one.status]));
      const lines = requestLines(registry).filter((line) => !line.includes('/tags/'));
      const heads = lines.filter((line) => line.startsWith('HEAD')).map((line) => line.split('/').pop());
      return { dates, heads, reads: lines.length - heads.length };
    }
    const files = () => readdirSync(join(cacheDir, 'registry-v1')).map((file) => join(cacheDir, 'registry-v1', file));
    return { registry, run, files, first: await run() };
  }

  test('a restart reads no digest again, and asks about few tags, the newest among them', async () => {
    const { registry, run, first } = await setUp(40);
    expect([first.heads.length, first.reads]).toEqual([40, 80]);
    const second = await run();
    expect(second.dates).toEqual(first.dates);
    expect([second.heads.length <= 9, second.heads.includes('1.0.40'), second.reads]).toEqual([true, true, 0]);

    registry.push('app:1.0.101', { created: day(101) });
    registry.untag('app:1.0.20');
    const third = await run();
    expect([third.dates['1.0.101'], third.dates['1.0.20'], third.reads]).toEqual([day(101), undefined, 2]);
  });

  test('spot checks come round to a tag that was pushed again, which is never trusted afterwards', async () => {
    const { registry, run } = await setUp();
    registry.push('app:1.0.30', { created: day(300) });
    for (let round = 1; round < 40 / 8; round++) await run();
    expect((await run()).dates['1.0.30']).toBe(day(300));
    registry.push('app:1.0.30', { created: day(1) });
    expect((await run()).dates['1.0.30']).toBe(day(1));
    registry.push('app:1.0.30', { created: day(301) });
    expect((await run()).dates['1.0.30']).toBe(day(301));
  });

  test('up to 16 tags are all asked for', async () => {
    expect((await (await setUp(16)).run()).heads).toHaveLength(16);
  });

  test('when the newest has moved, all are asked', async () => {
    const { registry, run } = await setUp();
    registry.push('app:1.0.40', { created: day(2) });
    registry.push('app:1.0.29', { created: day(99) });
    const { dates, heads } = await run();
    expect([dates['1.0.40'], dates['1.0.29'], heads.length]).toEqual([day(2), day(99), 40]);
  });

  test.each([(number) => `1.${number}`, (number) => `pr-${number}`, (number) => `1.0.${number}-SNAPSHOT`])(
    'tags that are named to float are always asked (%#)',
    async (name) => {
      expect((await (await setUp(20, name)).run()).heads).toHaveLength(20);
    },
  );

  test('with no tag memory every tag is asked, and still no digest is read', async () => {
    const { heads, reads } = await (await setUp(20)).run({ tagMemory: 0 });
    expect([heads.length, reads]).toEqual([20, 0]);
  });

  test.each([
    ['cut off', (text) => text.slice(0, 90)],
    ['altered', (text) => text.replaceAll('"created":17', '"created":18')],
    ['emptied', () => ''],
  ])('a cache that is %s changes no answer', async (_, damage) => {
    const { run, files, first } = await setUp(3);
    for (const file of files()) writeFileSync(file, damage(readFileSync(file, 'utf8')));
    expect(await run()).toMatchObject({ dates: first.dates, reads: 6 });
    expect((await run()).reads).toBe(0);
  });

  test('a cache that cannot be written changes no answer, and unused entries are swept', async () => {
    const { registry, run, files, first } = await setUp(3);
    expect((await run({ cacheDir: files()[0] })).dates).toEqual(first.dates);
    for (const file of files()) utimesSync(file, 1000, 1000);
    registry.untag('app:1.0.1');
    await run();
    expect(files()).toHaveLength(3);
  });

  test('a quota that runs out ends the scan, and no tag is left without an answer', async () => {
    const { registry, run } = await setUp(1);
    for (let number = 0; number < 200; number++) registry.push(`app:2.0.${number}`);
    registry.intercept = ({ url }, response) => url.includes('manifests/sha256') && response.writeHead(429).end();
    const { dates, heads } = await run();
    expect(Object.values(dates).filter((one) => one === 'unknown').length).toBeGreaterThanOrEqual(200);
    expect(heads.length).toBeLessThan(30);
  });
});

test.each([
  ['linux/arm/v6', 'linux/arm', true],
  ['linux/arm', 'linux/arm/v7', true],
  ['linux/aarch64', 'Linux/ARM64', true],
  ['linux/arm/v7', 'linux/arm/v6', false],
  ['windows/amd64', 'linux/amd64', false],
])('an image for %s, wanted for %s: %s', (offered, wanted, fits) => {
  expect(fitsPlatform(parsePlatform(offered), parsePlatform(wanted))).toBe(fits);
});
