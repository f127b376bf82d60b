import { expect, test } from 'vitest';
import { SharedRepositories } from '../../../src/admission/shared-repositories.js';

test('a store is closed before the next is made, and a request that has ended opens none', async () => {
  const steps = [];
  const shared = new SharedRepositories(async () => {
    steps.push('made');
    return { open: async () => 'tree', close: () => new Promise(setImmediate).then(() => steps.push('closed')) };
  });
  let open;
  const work = async (repositories) => {
    open = () =>
      repositories.open({ repoURL: 'https://git.example/a.git', targetRevision: '' }, { project: 'default' });
    await open();
  };
  await shared.use(work);
  await shared.use(work);
  await expect(open()).rejects.toThrow('has ended');
  await shared.idle();
  expect(steps).toEqual(['made', 'closed', 'made', 'closed']);
});
