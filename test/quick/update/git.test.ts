import { expect, test } from 'vitest';
import { fakeRegistry } from '../../support/fake-registry.js';
import { writeFiles } from '../../support/files.js';
import { git } from '../../support/git.js';
import { following, project, push } from '../../support/update-git.js';
import { update } from '../../support/update.js';

const registry = await fakeRegistry();
const R = registry.host;
for (const tag of ['app:1.0.0', 'app:1.1.0', 'app:2.0.0']) registry.push(tag, { labels: { source: 'ci' } });
const marked = (tag, name = 'app', range = '~1') => `image: ${R}/${name}:${tag} # lockstep: ${range}\n`;
const application = (name, url, settings, image = `${R}/app`) => following(image, name, url, settings);

test("a commit holds only the update, and leaves the user's other work alone", async () => {
  const { served, folder } = await project({ 'v.yaml': marked('1.0.0'), notes: 'a' });
  writeFiles(folder, { notes: 'b' });
  git(folder, 'add', 'notes');
  const commit = { author: { name: 'Robot', email: 'robot@example.test' }, signOff: true };
  const report = await update(folder, { write: { git: 'commit', commit } });
  expect(report.changes).toMatchObject([{ status: 'committed' }]);
  expect(git(folder, 'show', '--name-only', '--format=%an%n%B')).toBe(
    `Robot\nbuild: automatic update of v.yaml\n\n- ${R}/app:1.1.0 (was 1.0.0)\n\nLockstep-Update: v1\nSigned-off-by: Robot <robot@example.test>\n\n\nv.yaml`,
  );
  expect(git(folder, 'status', '--short')).toBe('M  notes');
  expect(served.pushes).toBe(0);
});

test("a commit template gets argocd-image-updater's fields", async () => {
  const { remote, folder } = await project((url) => application('web', url));
  const commitTemplate =
    '{{ .AppName }}:{{ range .AppChanges }} {{ .Image }} {{ .OldTag }}>{{ .NewTag }} {{ index .Labels "source" }}{{ end }}';
  await push(folder, { commitTemplate });
  expect(remote.subjects()[0]).toBe('web: app 1.0.0>1.1.0 ci');
});
