// What a person should know about an update that is written as asked, and may still not be deployed.
import { unreadOverride } from '../../argocd/open-source.js';
import { fateOfSpecEdit } from '../../argocd/sets/spec-edits.js';
import type { Finding } from '../../findings/types.js';
import { redactUrls, sameRepository } from '../../git/url.js';
import type { Claim } from '../targets/sites.js';
import { about } from './job.js';
import { type Opened, placesWritten } from './opened.js';
import type { View } from './origins.js';
import { writtenRepository } from './write-back.js';

const LISTS = {
  Helm: ['helm', 'parameters'],
  Kustomize: ['kustomize', 'images'],
  Plugin: ['plugin', 'env'],
  Directory: [],
};

/** One of severity `error` forbids the update. */
export function caveatsOf(opened: Opened, claim: Claim, view: View): Finding[] {
  const caveats = [
    unrendered(opened, claim),
    reverted(opened, claim),
    ...misnamed(claim),
    ...unfollowed(opened, claim, view),
  ];
  return caveats.flatMap((caveat) => (caveat ? [{ ...about(claim.rule), ...caveat }] : []));
}

function unrendered({ renders }: Opened, { survey }: Claim): Finding | undefined {
  if (survey.canRender || !renders.enabled) return undefined;
  return {
    code: 'not-rendered',
    severity: 'warning',
    message:
      'A plugin renders the source and Lockstep runs none, so it is not known that the plugin uses the new value.',
    fix: 'Check it once after the sync: argocd app manifests APP',
  };
}

function reverted({ application, writing }: Opened, { site: { source } }: Claim): Finding | undefined {
  if (writing.method !== 'argocd' || !writing.spec) return undefined;
  const path = [...source.source.specPath, ...LISTS[source.type]];
  const fate = fateOfSpecEdit(application, path);
  if (!fate || fate.reverted === 'no') return undefined;
  return {
    code: 'invalid-config',
    severity: fate.reverted === 'yes' ? 'error' : 'warning',
    message: fate.reason,
    fix: `Set write-back-method to git, or add this to the ApplicationSet's spec:\nignoreApplicationDifferences:\n- jsonPointers: [/${path.join('/')}]`,
  };
}

/** A second override file beside one with the other name means that one of the two is not read. */
function misnamed(claim: Claim): Finding[] {
  const { source } = claim.site;
  const writesOverride = placesWritten(claim).some((place) => 'tree' in place && place.path === source.overrideFile);
  return writesOverride ? unreadOverride(source).map((finding) => ({ ...finding, severity: 'error' })) : [];
}

function unfollowed({ application, rules: { writeBack }, writing }: Opened, claim: Claim, view: View): Finding[] {
  const [place] = placesWritten(claim);
  const origin = place && 'tree' in place && place !== writing.spec ? view.originOf(place.tree) : undefined;
  if (!origin || view.isBranched) return [];
  if (!origin.isLocal && !origin.branch) {
    const message = 'The source follows a tag or a commit, so there is no branch to write to.';
    return [
      { code: 'invalid-config', severity: 'error', message, fix: 'Name a branch in targetRevision or git-branch.' },
    ];
  }
  const url = writtenRepository(application, writeBack);
  const { repository, baseBranch } = writeBack;
  const followed = application.sources
    .find(({ repoURL }) => repoURL === url)
    ?.targetRevision.replace(/^refs\/heads\//, '');
  const wanted = baseBranch ?? followed;
  const reasons = [
    writing.method === 'git' &&
      repository &&
      url &&
      !sameRepository(url, repository) &&
      `The update goes to ${redactUrls(repository)}, which is not among the Application's sources.`,
    origin.isLocal &&
      origin.branch &&
      wanted &&
      wanted !== 'HEAD' &&
      wanted !== origin.branch &&
      `The checkout is on ${origin.branch}, but the Application takes its updates from ${wanted}.`,
  ];
  const fix = 'It is deployed only once it reaches the repository and revision that the Application follows.';
  return reasons.flatMap((message) =>
    message ? [{ code: 'target-ambiguous', severity: 'warning', message, fix }] : [],
  );
}
