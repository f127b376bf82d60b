import { join } from 'node:path';
import { expect, test } from 'vitest';
import { check } from '../../../src/index.js';
import { checkObjects } from '../../support/check.js';
import { scratch } from '../../support/files.js';
import { deployment } from '../../support/objects.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const brief = ({ changes }) => changes.map(({ kind, from, to }) => [kind, from, to].filter(Boolean).join(' '));
const between = async (base, upgrade) => brief(await checkObjects({ base, upgrade }));
const withContainers = (images) =>
  deployment('app', '', { pod: { containers: Object.entries(images).map(([name, image]) => ({ name, image })) } });

test.each([
  ['redis:7', 'docker.io/library/redis:7', []],
  ['index.docker.io/redis', 'redis:latest', []],
  ['redis:7', 'redis:8', ['updated docker.io/library/redis:7 docker.io/library/redis:8']],
  ['r.example/a:1', `r.example/a:1@${DIGEST}`, [`updated r.example/a:1 r.example/a:1@${DIGEST}`]],
  ['r.example:5000/a:1', 'r.example:5001/a:1', ['moved r.example:5000/a:1 r.example:5001/a:1']],
  ['r.example/a:1', 'r.example/team/a:2', ['moved r.example/a:1 r.example/team/a:2']],
])('from %s to %s', async (from, to, changes) => {
  expect(await between(deployment('app', from), deployment('app', to))).toEqual(changes);
});

test('a change has the fields of the contract', async () => {
  const [base, upgrade] = ['redis:7', 'registry.example/cache/redis:7'].map((image) =>
    deployment('cache', image, { namespace: 'shop' }),
  );
  const report = await checkObjects({ base, upgrade });
  const where = {
    subject: { kind: 'Deployment', namespace: 'shop', name: 'cache', container: 'cache' },
    location: { file: expect.stringMatching(/new.yaml$/), line: 17 },
  };
  expect(report.changes).toStrictEqual([
    { kind: 'moved', from: 'docker.io/library/redis:7', to: 'registry.example/cache/redis:7', ...where },
  ]);
  expect(report.of('registry-moved')).toMatchObject([{ severity: 'warning', ...where }]);
  expect(report.of('registry-moved')[0].fix).toContain(
    'images:\n  - name: registry.example/cache/redis\n    newName: redis',
  );
});

test('containers are paired by name, and a renamed one by its image', async () => {
  const base = withContainers({ a: 'r.example/a:1', b: 'r.example/b:1', c: 'r.example/c:1' });
  const upgrade = withContainers({ d: 'r.example/d:1', renamed: 'r.example/b:2', a: 'r.example/a:1' });
  expect(await between(base, upgrade)).toEqual([
    'added r.example/d:1',
    'updated r.example/b:1 r.example/b:2',
    'removed r.example/c:1',
  ]);
});

test('a renamed workload does not hide a move', async () => {
  expect(await between(deployment('old', 'a.example/redis:7'), deployment('new', 'b.example/redis:7'))).toEqual([
    'moved a.example/redis:7 b.example/redis:7',
  ]);
});

test('workloads of one name in two namespaces stay apart', async () => {
  const both = (one, two) => [
    deployment('app', one, { namespace: 'one' }),
    deployment('app', two, { namespace: 'two' }),
  ];
  expect(
    await between(both('r.example/a:1', 'r.example/a:2'), both('r.example/a:1', 'r.example/a:3').reverse()),
  ).toEqual(['updated r.example/a:2 r.example/a:3']);
});

test('overlays that each add a namespace share one base', async () => {
  const { changes } = await checkObjects({
    base: deployment('cache', 'a.example/redis:7'),
    upgrade: [
      deployment('cache', 'a.example/redis:7', { namespace: 'dev' }),
      deployment('cache', 'a.example/fork/redis:7', { namespace: 'prod' }),
    ],
  });
  expect(changes).toMatchObject([{ kind: 'moved', subject: { namespace: 'prod' } }]);
});

test('an image in an argument moves too, and is marked', async () => {
  const [base, upgrade] = ['a', 'b'].map((host) =>
    deployment('app', 'app:1', { container: { args: [`--agent-image=${host}.example/agent:1`] } }),
  );
  expect((await checkObjects({ base, upgrade })).changes).toMatchObject([{ kind: 'moved', indirect: true }]);
});

test('each variant is compared with its own base, and two sources for one image are reported', async () => {
  const folder = scratch({
    'old/ha/app.yaml': deployment('cache', 'redis:7'),
    'old/small/app.yaml': deployment('cache', 'redis:6'),
    'new/ha/app.yaml': deployment('cache', 'mirror.example/library/redis:7'),
    'new/small/app.yaml': deployment('cache', 'redis:6'),
  });
  const report = await check({ paths: [join(folder, 'new')], base: join(folder, 'old'), offline: true });
  expect(brief(report)).toEqual(['moved docker.io/library/redis:7 mirror.example/library/redis:7']);
  expect(report.findings.filter(({ code }) => code === 'inconsistent-source').map(({ image }) => image)).toEqual([
    'mirror.example/library/redis:7',
    'docker.io/library/redis:6',
  ]);
});

test('of many sources, a finding names its own and four more', async () => {
  const upgrade = [...'abcdefg'].map((name) => deployment(name, `${name}.example/${name}/api:1`));
  expect((await checkObjects({ upgrade })).of('inconsistent-source').at(-1).message).toBe(
    'The inputs take api from a.example/a/api, b.example/b/api, c.example/c/api, d.example/d/api, g.example/g/api and others.',
  );
});

test.each([
  ['a.example/shop/api:1', 'b.example/cache/shop/api:2', 2],
  ['a.example/shop/api:1', 'b.example/workshop/api:2', 0],
  ['a.example/shop/api:1', 'b.example/bank/api:1', 2],
  ['a.example/shop/api', 'b.example/bank/api:latest', 0],
  ['a.example/shop/api:1', 'a.example/cache/shop/api:1', 0],
  ['a.example/shop/api:1', 'b.example/shop/web:1', 0],
])('%s beside %s gives %i findings about sources', async (one, other, count) => {
  const upgrade = [deployment('a', one), deployment('b', other)];
  expect((await checkObjects({ upgrade })).of('inconsistent-source')).toHaveLength(count);
});

test("two teams' images of one name are not inconsistent", async () => {
  const upgrade = [deployment('a', 'a.example/shop/api:1'), deployment('b', 'b.example/bank/api:2')];
  expect((await checkObjects({ upgrade })).of('inconsistent-source')).toEqual([]);
});
