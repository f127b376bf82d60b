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
