import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Trust } from '../../src/gate/cosign/trust.js';
import { chooseUpdate } from '../../src/update/choose/choose.js';
import { Scanner } from '../../src/update/choose/scanner.js';
import { tool } from '../support/cli.js';
import { scratch } from '../support/files.js';
import { pushImage } from '../support/images.js';
import { registryClient } from '../support/registry-client.js';
import { choose, outcomeOf, ruleFor } from '../support/rules.js';

const newRepository = () => `localhost:5000/choice-${randomBytes(4).toString('hex')}`;
const day = (number) => Date.UTC(2020, 0, number);

test.concurrent('a pinned variant moves to the next version that has its platform', async () => {
  const app = newRepository();
  const platforms = ['linux/amd64', 'linux/arm64'];
  const old = await pushImage(`${app}:6.2.5-alpine`, { platforms });
  const digest = await pushImage(`${app}:6.2.6-alpine`, { platforms });
  await pushImage(`${app}:6.2.7-alpine`);
  await pushImage(`${app}:6.2.7`, { platforms });

  const run = (current) => choose(`${app}:~6.2`, current, { settings: { platforms: 'linux/arm64' } });
  const next = { tag: '6.2.6-alpine', digest };
  expect(await run({ tag: '6.2.5-alpine', digest: old })).toMatchObject({ next, held: [{ tag: '6.2.7-alpine' }] });
  expect(outcomeOf(await run(next))).toBe('held');
});

test.concurrent('newest-build goes by date, and last-pushed by arrival', async () => {
  const [app, cache] = [newRepository(), scratch()];
  const run = async (strategy, tag) =>
    outcomeOf(await choose(app, tag, { settings: { 'update-strategy': strategy }, cache }));
  const first = { created: day(1), content: 'first' };
  await pushImage(`${app}:z`, first);
  await pushImage(`${app}:b`, { created: day(2) });
  expect([await run('newest-build', 'z'), await run('last-pushed', 'b')]).toEqual(['update b', 'held']);
  await pushImage(`${app}:a`, first);
  expect([await run('newest-build', 'b'), await run('last-pushed', 'b')]).toEqual(['up-to-date', 'update a']);
});

test.concurrent('a tag or a repository that does not exist is an error', async () => {
  const app = newRepository();
  await pushImage(`${app}:1.2.0`);
  for (const choice of [await choose(app, '1.20.0'), await choose(`${app}-typo`, '1.2.0')]) {
    expect([choice.status, choice.findings[0].code]).toEqual(['failed', 'image-missing']);
  }
});

test.concurrent('imagesVerification takes only what cosign signed with its key, in either format', async () => {
  const [app, ours, theirs] = [newRepository(), scratch(), scratch()];
  const cosign = (cwd, ...args) => tool('cosign', args, { cwd, env: { COSIGN_PASSWORD: '' } });
  const publish = async (tag, keys, ...flags) => {
    const image = `${app}@${await pushImage(`${app}:${tag}`)}`;
    await cosign(
      keys,
      'sign',
      '-y',
      '--key',
      'cosign.key',
      '--use-signing-config=false',
      '--tlog-upload=false',
      ...flags,
      image,
    );
  };
  await Promise.all([ours, theirs].map((folder) => cosign(folder, 'generate-key-pair')));
  await Promise.all([pushImage(`${app}:1.0.0`), pushImage(`${app}:2.3.0`)]);
  await Promise.all([
    publish('1.1.0', ours, '--new-bundle-format=false'),
    publish('2.1.0', ours),
    publish('2.2.0', theirs),
  ]);

  const signature = { key: readFileSync(join(ours, 'cosign.pub'), 'utf8'), trust: new Trust() };
  const run = async (range) => {
    const rule = { ...(await ruleFor(`${app}:${range}`)), cosignKey: { secretName: 'keys', key: 'cosign.pub' } };
    return chooseUpdate(rule, { tag: '1.0.0' }, { scanner: new Scanner(registryClient()), signature });
  };
  expect(outcomeOf(await run('1.x'))).toBe('update 1.1.0');
  expect(await run('2.x')).toMatchObject({ next: { tag: '2.1.0' }, held: [{ tag: '2.3.0' }, { tag: '2.2.0' }] });
});
