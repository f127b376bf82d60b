import pLimit from 'p-limit';
import type { Finding } from '../findings/types.js';
import type { Manifest } from '../manifests/manifest.js';
import { unstableSecrets } from '../manifests/unstable-secrets.js';
import { InputError, UnavailableError } from '../system/errors.js';
import type { Path } from '../system/shape.js';
import { type Application, isArgoKind, locationOf } from './application.js';
import { discoverAmong, type FolderOptions } from './discover.js';
import { notRendered, refusedByProject } from './errors.js';
import { asApplied, type ObservedSource, observeSource } from './observe.js';
import { type OpenSource, openSources, unreadOverride } from './open-source.js';
import type { Projects } from './project.js';
import { type RenderOptions, renderSource } from './render.js';
import { addShadows, noShadows, type Shadows } from './shadow-findings.js';

export interface CheckOptions extends FolderOptions {
  render?: RenderOptions;
  /** For a base, whose findings nobody reads: saves the second render of each chart. */
  skipUnstableSecrets?: boolean;
}

export interface CheckedApplications {
  /** What the Applications deploy, those of an app of apps included. */
  manifests: Manifest[];
  /** The same for each Application, with every source that could be opened, rendered or not. */
  applications: { application: Application; manifests: Manifest[]; sources: OpenSource[] }[];
  /** `not-rendered`, `invalid-config` and `unstable-secret`. */
  findings: Finding[];
  /** For `shadowFindings`. */
  shadows: Shadows;
}

const MAX_NESTING = 5;
const AT_A_TIME = 8;

/**
 * Renders the Applications and ApplicationSets among some manifests.
 * @throws InputError for a render that Argo CD would fail too
 */
export async function checkApplications(
  given: readonly Manifest[],
  options: CheckOptions,
): Promise<CheckedApplications> {
  const result: CheckedApplications = { manifests: [], applications: [], findings: [], shadows: noShadows(given) };
  const seen = new Set<string>();
  const isNew = ({ object: { kind, metadata, spec } }: Manifest): boolean => {
    const key = JSON.stringify([kind, metadata.name, metadata.namespace ?? options.argocdNamespace, spec]);
    return !seen.has(key) && Boolean(seen.add(key));
  };
  const limit = pLimit(AT_A_TIME);
  for (let round = given, depth = 0; ; depth++) {
    const makers = round
      .filter(({ object }) => isArgoKind(object, 'Application') || isArgoKind(object, 'ApplicationSet'))
      .filter(isNew);
    if (makers.length === 0) return result;
    if (depth > MAX_NESTING)
      throw new InputError(`Applications nest more than ${MAX_NESTING} deep`, makers[0]?.locate([]));
    const known = [...given, ...result.manifests].filter(({ object }) => isArgoKind(object, 'AppProject'));
    const { applications, projects, findings } = await discoverAmong([...makers, ...known], options);
    result.findings.push(...findings);
    // All must end before an error closes the repositories beneath them.
    const outcomes = await Promise.allSettled(applications.map((one) => limit(() => checkOne(one, projects, options))));
    round = outcomes.flatMap((outcome) => {
      if (outcome.status === 'rejected') throw outcome.reason;
      return add(result, outcome.value);
    });
  }
}

interface Checked {
  application: Application;
  opened: OpenSource[];
  sources: ObservedSource[];
  findings: Finding[];
}

async function checkOne(application: Application, projects: Projects, options: CheckOptions): Promise<Checked> {
  const { repositories, render = {}, skipUnstableSecrets } = options;
  const checked: Checked = { application, opened: [], sources: [], findings: [] };
  const refusal = projects.refusal(application);
  if (refusal) return { ...checked, findings: [refusedByProject(application, refusal)] };
  const unlessUnavailable = (work: Promise<void>, path?: Path): Promise<void> =>
    work.catch((error: unknown) => {
      if (error instanceof UnavailableError)
        checked.findings.push(notRendered(error, application.subject, locationOf(application, path)));
      else
        throw error instanceof InputError && !error.location
          ? new InputError(error.reason, locationOf(application, path))
          : error;
    });
  const checkSource = async (source: OpenSource): Promise<void> => {
    const observed = await observeSource(source, render);
    checked.sources.push(observed);
    if (source.type !== 'Helm' || skipUnstableSecrets) return;
    checked.findings.push(...(await unstableSecrets(observed.manifests, () => renderSource(source, render))));
  };
  const checkAll = async (): Promise<void> => {
    checked.opened = await openSources(application, repositories);
    for (const source of checked.opened) await unlessUnavailable(checkSource(source), source.source.specPath);
  };
  await unlessUnavailable(checkAll());
  return checked;
}

function add(result: CheckedApplications, { application, opened, sources, findings }: Checked): Manifest[] {
  const applied = asApplied(sources);
  const manifests = applied.flatMap((source) => source.manifests);
  result.manifests.push(...manifests);
  result.applications.push({ application, manifests, sources: opened });
  result.findings.push(...findings, ...opened.flatMap(unreadOverride));
  addShadows(result.shadows, application, applied);
  return manifests;
}
