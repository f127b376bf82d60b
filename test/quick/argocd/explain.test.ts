import { expect, test } from 'vitest';
import { application } from '../../support/applications.js';
import { lockstep, lockstepJson } from '../../support/cli.js';
import { scratch } from '../../support/files.js';
import { newRemote } from '../../support/git.js';
import { deployment } from '../../support/objects.js';

test("explain clones a source at its revision, and gives each image's line", async () => {
  const remote = newRemote({ 'app/web.yaml': deployment('web', 'host:5000/app:1') });
  remote.commit({ 'app/web.yaml': deployment('web', 'host:5000/app:2') }, { branch: 'next' });
  const cwd = scratch({ 'shop.yaml': application('shop', { repoURL: remote.url, targetRevision: 'next' }) });

  const { status, applications } = await lockstepJson(['explain', 'shop'], { cwd });
  expect(status).toBe(0);
  expect(applications[0].sources[0].images).toMatchObject([
    {
      image: 'host:5000/app:2',
      confirmed: true,
      layers: [{ state: 'wins', location: { file: `${remote.url}//app/web.yaml`, line: 16 } }],
    },
  ]);
});

test('explain says that the Application may be in a file that it could not read', async () => {
  const cwd = scratch({ 'shop.yaml': 'apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: [\n' });
  expect(await lockstep(['explain', 'shop'], { cwd })).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/shop.yaml:3: Broken YAML/),
  });
});

test('where two sources make one object, explain shows only the image that is applied', async () => {
  const { url: repoURL } = newRemote({
    'first/all.yaml': [deployment('web', 'host:5000/app:1'), deployment('db', 'host:5000/db:1')],
    'second/web.yaml': deployment('web', 'host:5000/app:2'),
  });
  const sources = ['first', 'second'].map((path) => ({ repoURL, path }));
  const cwd = scratch({ 'shop.yaml': application('shop', {}, { spec: { sources } }) });
  const { applications } = await lockstepJson(['explain', 'shop'], { cwd });
  expect(applications[0].sources.map(({ images }) => images.map(({ image }) => image))).toEqual([
    ['host:5000/db:1'],
    ['host:5000/app:2'],
  ]);
});
