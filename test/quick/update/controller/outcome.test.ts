import { expect, test } from 'vitest';
import { outcomeOf } from '../../../../src/update/controller/outcome.js';
import { statusOf } from '../../../../src/update/controller/updater-status.js';

const [API, DB] = ['r.example/api', 'r.example/db'];
const UPDATER = { metadata: { name: 'all', namespace: 'argocd', generation: 3 } };
const missing = (repository) => ({
  code: 'image-missing',
  severity: 'error',
  message: repository,
  image: `${repository}:1`,
});

function shop() {
  const application = { object: { metadata: { name: 'shop' } }, repositories: new Set([API, DB]), imageUpdaters: [] };
  const check = (repositories, findings, whole = false) => {
    const share = { findings, images: [], changes: [], writes: [] };
    application.outcome = outcomeOf({ application, whole, repositories: new Set(repositories) }, share);
    const status = statusOf(UPDATER, [application], [], new Date());
    return { ...status, reasons: status.conditions.map(({ reason }) => reason), found: application.outcome.findings };
  };
  return check;
}

test('a hint for one image does not make an ImageUpdater ready while another is unchecked', () => {
  const check = shop();
  const early = check([API], []);
  expect([early.reasons, early.observedGeneration]).toEqual([['Reconciling'], undefined]);
  expect(check([DB], [], true)).toMatchObject({
    reasons: ['Idle', 'NoErrors', 'ReconcileSucceeded'],
    observedGeneration: 3,
  });
});

test("a hint heals only its own image's findings", () => {
  const check = shop();
  check([API, DB], [missing(API), missing(DB)], true);
  const after = check([API], []);
  expect(after.found).toEqual([missing(DB)]);
  expect(after.reasons).toContain('PartialErrors');
});

test("an image shows the lane's pull request only if its update is on that branch", () => {
  const pullRequestWith = (share) => {
    const application = { repositories: new Set([API]) };
    const images = [{ repository: API, choice: 'update', current: `${API}:1` }];
    const writes = [{ pullRequest: { url: 'https://git.example/pulls/7' } }];
    const whole = { findings: [], changes: [], images, writes, ...share };
    return outcomeOf({ application, whole: true, repositories: application.repositories }, whole).images[0].pullRequest;
  };
  const proposed = { changes: [{ from: `${API}:1`, to: `${API}:2`, status: 'proposed' }] };
  const [waiting, failed] = ['update-held', 'write-failed'].map((code) => ({
    findings: [{ code, image: `${API}:2` }],
  }));
  expect([proposed, waiting, failed].map((share) => pullRequestWith(share) !== undefined)).toEqual([true, true, false]);
});
