import { type Application, locationOf } from '../../argocd/application.js';
import type { Discovery } from '../../argocd/discover.js';
import { notRendered, refusedByProject } from '../../argocd/errors.js';
import { asApplied, type ObservedSource, observeSource } from '../../argocd/observe.js';
import { openSources, unreadOverride } from '../../argocd/open-source.js';
import type { RenderOptions } from '../../argocd/render.js';
import type { Repositories } from '../../argocd/repositories.js';
import { addShadows, noShadows, shadowFindings } from '../../argocd/shadow-findings.js';
import { locationName } from '../../findings/names.js';
import type { Finding, Report } from '../../findings/types.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { listed } from '../../system/words.js';
import { type Explanation, explanationOf } from './explanation.js';

export interface ExplainReport extends Report {
  /** More than one if several have the name. */
  applications: Explanation[];
}

/**
 * Where each image of the Applications called `NAME` or `NAMESPACE/NAME` comes from.
 * @throws InputError if there is none, or its render fails
 */
export async function explain(
  name: string,
  discovery: Discovery,
  repositories: Repositories,
  options: RenderOptions = {},
): Promise<ExplainReport> {
  const report: ExplainReport = { version: 1, applications: [], changes: [], findings: [] };
  const shadows = noShadows(discovery.manifests);
  for (const application of named(name, discovery)) {
    const refusal = discovery.projects.refusal(application);
    if (refusal) report.findings.push(refusedByProject(application, refusal));
    const sources = refusal ? [] : await observe(application, repositories, options, report.findings);
    report.applications.push(explanationOf(application, sources));
    addShadows(shadows, application, sources);
  }
  report.findings.push(...(await shadowFindings(shadows)));
  return report;
}

async function observe(
  application: Application,
  repositories: Repositories,
  options: RenderOptions,
  findings: Finding[],
): Promise<ObservedSource[]> {
  const asFinding = (error: unknown): [] => {
    if (error instanceof InputError && !error.location) throw new InputError(error.reason, locationOf(application));
    if (!(error instanceof UnavailableError)) throw error;
    findings.push(notRendered(error, application.subject, locationOf(application)));
    return [];
  };
  const observed: ObservedSource[] = [];
  for (const source of await openSources(application, repositories).catch(asFinding)) {
    findings.push(...unreadOverride(source));
    observed.push(...(await observeSource(source, options).then((one) => [one], asFinding)));
  }
  return asApplied(observed);
}

function named(wanted: string, { applications, findings }: Discovery): Application[] {
  const found = applications.filter(({ name, namespace }) => wanted === name || wanted === `${namespace}/${name}`);
  if (found.length > 0) return found;
  const own = findings.find(
    ({ subject }) => subject?.kind === 'Application' && subject.name === wanted.replace(/.*\//, ''),
  );
  if (own) throw new InputError(own.message, own.location);
  const names = [...new Set(applications.map(({ name }) => name))].sort();
  const unread = findings
    .slice(0, 10)
    .map(({ message, location }) => `  ${location ? `${locationName(location)}: ` : ''}${message}`);
  throw new InputError(
    [
      `no Application is named ${JSON.stringify(wanted)}; ${names.length > 0 ? `there ${names.length > 1 ? 'are' : 'is'} ${listed(names, 12)}` : 'none was found'}`,
      ...(unread.length > 0 ? ['It may be among what could not be read:', ...unread] : []),
    ].join('\n'),
  );
}
