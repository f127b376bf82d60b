import { beforeAll, expect, test } from 'vitest';
import { ensurePullRequest } from '../../src/forge/pull-request.js';
import { Clones } from '../../src/git/clones.js';
import { scratch } from '../support/files.js';
import { newCheckout } from '../support/git.js';
import { startGitea } from '../support/gitea.js';

let gitea;
beforeAll(async () => {
  gitea = await startGitea();
});

async function setUp({ onTestFinished }) {
  const repository = await gitea.newRepository(newCheckout({ tag: '1' }));
  const access = { login: { kind: 'password', username: gitea.username, password: gitea.token } };
  const clones = new Clones({ cache: scratch() });
  onTestFinished(() => clones.close());
  const main = await clones.open(repository.url, 'main', access);
  const push = async (workspace, text) => {
    await workspace.commit([{ path: 'tag', content: Buffer.from(text) }], { message: `Set ${text}` });
    return workspace.push();
  };
  return { repository, access, main, push };
}

test.concurrent('a pull request on Gitea is opened once, then refreshed', async (context) => {
  const { repository, access, main, push } = await setUp(context);
  await repository.api('POST', '/labels', { name: 'images', color: '#00aa00' });
  const updates = await main.pushBranch('lockstep/updates');
  const proposal = { repository: repository.url, forge: 'gitea', head: 'lockstep/updates', base: 'main' };
  const first = { ...proposal, access, title: 'Update to 2', body: 'api: 1 → 2\n', labels: ['images', 'undefined'] };

  expect(await push(updates, '2')).toEqual({ kind: 'pushed' });
  const opened = await ensurePullRequest(first);
  expect(opened).toEqual({
    action: 'opened',
    number: 1,
    url: repository.url.replace('.git', '/pulls/1'),
    missingLabels: ['undefined'],
  });
  expect(await ensurePullRequest(first)).toEqual({ ...opened, action: 'unchanged' });

  expect(await push(updates, '3')).toEqual({ kind: 'pushed' });
  const second = { ...proposal, token: gitea.token, title: 'Update to 3', body: 'api: 1 → 3' };
  expect(await ensurePullRequest(second)).toMatchObject({ action: 'refreshed', number: 1 });
  expect(await repository.api('GET', '/pulls?state=all')).toMatchObject([
    { title: 'Update to 3', body: 'api: 1 → 3', labels: [{ name: 'images' }], head: { sha: updates.head } },
  ]);

  await expect(ensurePullRequest({ ...second, token: 'wrong' })).rejects.toThrow('answered 401');
  await expect(ensurePullRequest({ ...second, head: 'never-pushed' })).rejects.toThrow('answered 404');
});

test.concurrent("a push to Gitea's protected branch is refused with its reason", async (context) => {
  const { repository, main, push } = await setUp(context);
  await repository.api('POST', '/branch_protections', { rule_name: 'main', enable_push: false });
  expect(await push(main, '2')).toEqual({ kind: 'refused', reason: expect.stringContaining('protected branch') });
});
