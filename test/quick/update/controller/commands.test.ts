import { join } from 'node:path';
import { expect, test } from 'vitest';
import { portsOf } from '../../../../src/cli/run-ports.js';
import { lockstep, lockstepJson } from '../../../support/cli.js';
import { fakeRegistry } from '../../../support/fake-registry.js';
import { scratch } from '../../../support/files.js';

test('`test` shows the tag that a rule would choose, and fails if there is none', async () => {
  const registry = await fakeRegistry({ login: 'me:pass' });
  for (const tag of ['1.0.0', '1.1.0', '1.2.0', '2.0.0']) registry.push(`team/api:${tag}`);
  const [image, env] = [`${registry.host}/team/api`, { LOGIN: 'me:pass' }];
  const args = ['test', image, '--credentials=env:LOGIN'];
  const [found, none, wrong] = await Promise.all([
    lockstep([...args, '--semver-constraint=1.x', '--ignore-tags=1.2.*', '--rate-limit=5'], { env }),
    lockstepJson([...args, '--allow-tags=regexp:^9'], { env }),
    lockstep([...args, '--update-strategy=best']),
  ]);
  expect(found).toMatchObject({ status: 0, stderr: 'lockstep: --rate-limit has no effect here\n' });
  expect(found.stdout).toContain(`${image}:1.1.0\n`);
  expect(none).toMatchObject({ status: 1, codes: ['no-matching-tag'] });
  expect(wrong).toMatchObject({ status: 2, stderr: expect.stringContaining('--update-strategy') });
});

test('`template` renders a commit message or names its fault, and `version` prints the version', async () => {
  const folder = scratch({
    good: '\uFEFF{{ .AppName }}{{ range .AppChanges }} {{ .NewTag }}{{ end }}\r\n',
    bad: '{{ range }}',
  });
  const calls = [
    ['template'],
    ['template', join(folder, 'good')],
    ['template', join(folder, 'bad')],
    ['version', '--short'],
  ];
  const [builtIn, good, bad, version] = await Promise.all(calls.map((args) => lockstep(args)));
  expect(builtIn.stdout).toMatch(/^build: automatic update of example-app\n/);
  expect([good.stdout, bad.status, version.stdout]).toEqual([
    'example-app 1.0.1\n',
    2,
    expect.stringMatching(/^\d+\.\d+\.\d\S*\n$/),
  ]);
});

test.each([
  [{}, 8081, undefined, ['health']],
  [{ metricsPort: 0 }, 8080, true, []],
  [{ healthPort: 0, metricsPort: 9000 }, 9000, undefined, []],
  [{ metricsBindAddress: { port: 8443 } }, 8081, true, ['metrics']],
  [{ healthProbeBindAddress: 'off' }, undefined, true, []],
])('the ports for %j', (flags, port, hidden, others) => {
  const { listen, hidesMetrics, jobs } = portsOf(flags, { byDefault: true });
  expect([listen?.port, hidesMetrics, Object.keys(jobs)]).toEqual([port, hidden, others]);
});
