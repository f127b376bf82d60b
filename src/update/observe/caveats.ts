// What a person should know about an update that is written as asked, and may still not be deployed.
import { unreadOverride } from '../../argocd/open-source.js';
import { fateOfSpecEdit } from '../../argocd/sets/spec-edits.js';
import type { Finding } from '../../findings/types.js';
import { redactUrls, sameRepository } from '../../git/url.js';
import type { Claim } from '../targets/sites.js';
import { about } from './job.js';
import { type Opened, placesWritten } from './opened.js';
import type { Origin, View } from './origins.js';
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

/** Why the place that is written is not the one that the Application follows. */
function unfollowed(opened: Opened, claim: Claim, view: View): Finding[] {
  const { application, writing } = opened;
  const { writeBack } = opened.rules;
  const origin = originWritten(opened, claim, view);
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
  const isForeign = writing.method === 'git' && repository && url && !sameRepository(url, repository);
  return [
    ...astray(
      isForeign && `The update goes to ${redactUrls(repository)}, which is not among the Application's sources.`,
    ),
    ...onOtherBranch(origin, baseBranch ?? followed, 'Application'),
  ];
}

export function onOtherBranch({ isLocal, branch }: Origin, wanted: string | undefined, follower: string): Finding[] {
  const differs = isLocal && branch && wanted && wanted !== 'HEAD' && wanted !== branch;
  return astray(differs && `The checkout is on ${branch}, but the ${follower} takes its updates from ${wanted}.`);
}

/** What is said with every push, even of nothing: a version that is current in the wrong place is not deployed. */
export function pushedAstray(opened: Opened, claim: Claim, view: View): Finding[] {
  const origin = originWritten(opened, claim, view);
  if (!origin?.isLocal) return [];
  const { application, rules } = opened;
  const url = rules.writeBack.repository ?? writtenRepository(application, rules.writeBack) ?? '';
  const remote = origin.pushesInsteadOf(url);
  return [
    ...unfollowed(opened, claim, view),
    ...astray(remote && `The checkout pushes to ${remote}, but the Application reads ${redactUrls(url)}.`),
  ].map((finding) => ({ ...about(claim.rule), ...finding }));
}

function originWritten({ writing }: Opened, claim: Claim, view: View): Origin | undefined {
  const [place] = placesWritten(claim);
  return place && 'tree' in place && place !== writing.spec ? view.originOf(place.tree) : undefined;
}

function astray(message: string | false | undefined): Finding[] {
  const fix = 'It is deployed only once it reaches the repository and revision that are followed.';
  return message ? [{ code: 'target-ambiguous', severity: 'warning', message, fix }] : [];
}
