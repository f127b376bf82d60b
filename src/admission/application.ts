import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { type Application, APPLICATIONS, isArgoKind, parseApplication } from '../argocd/application.js';
import { openSources } from '../argocd/open-source.js';
import type { RenderOptions } from '../argocd/render.js';
import { expandSet } from '../argocd/sets/expand.js';
import type { KubeObject } from '../kube/objects.js';
import { liveManifest } from '../manifests/manifest.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { at, stringAt } from '../system/shape.js';
import { type Edit, editsOf, UNFILLED } from './edit.js';
import type { Images } from './images.js';
import { SourceReview } from './source.js';
import type { Tenancy } from './tenancy.js';
import { notChecked, type Verdict } from './verdict.js';

export interface ApplicationContext {
  images: Images;
  tenancy: Tenancy;
  verdict: Verdict;
  argocdNamespace: string;
  render: RenderOptions;
}

const MOST_APPLICATIONS = 100;
const AT_A_TIME = 8;

/** False where it is plain, without any I/O, that the request types no image. */
export function mayTypeImages(object: KubeObject, old: KubeObject | undefined, argocdNamespace: string): boolean {
  if (isArgoKind(object, 'Application')) {
    const application = usable(object, argocdNamespace);
    return !!application && editsOf(application, usable(old, argocdNamespace)).length > 0;
  }
  const [now, before] = [object, old].map((set) =>
    ['generators', 'template', 'templatePatch', 'goTemplate'].map((key) => at(set, 'spec', key)),
  );
  return !isDeepStrictEqual(now, before) && /\b(?:helm|kustomize)\b|\\n(?:helm|kustomize)/.test(JSON.stringify(now));
}

export async function judgeApplication(
  object: KubeObject,
  old: KubeObject | undefined,
  context: ApplicationContext,
): Promise<void> {
  const { argocdNamespace } = context;
  if (!isArgoKind(object, 'Application')) return judgeSet(object, old, context);
  const application = usable(object, argocdNamespace);
  await judgeEdits(application ? editsOf(application, usable(old, argocdNamespace)) : [], context);
}

async function judgeEdits(
  edits: readonly Edit[],
  { images, tenancy, verdict, render }: ApplicationContext,
): Promise<void> {
  const application = edits[0]?.application;
  if (!application) return;
  const opening = (async () => {
    const addresses = application.sources.map(({ repoURL, targetRevision, path, chart }) => [
      repoURL,
      targetRevision,
      path,
      chart,
    ]);
    if (addresses.join().includes(UNFILLED)) throw new UnavailableError('its source depends on a generator');
    await tenancy.admit(application);
    return openSources(application, tenancy);
  })();
  await Promise.all(edits.map((edit) => new SourceReview(edit, images, verdict, render).run(opening)));
}

/** Each Application that the set makes is compared with the one of its name that the set made before. */
async function judgeSet(set: KubeObject, old: KubeObject | undefined, context: ApplicationContext): Promise<void> {
  const { tenancy, verdict, argocdNamespace } = context;
  const [now, before] = await Promise.all([
    expandSet(liveManifest(set), tenancy, argocdNamespace),
    old && expandSet(liveManifest(old), tenancy, argocdNamespace),
  ]);
  const earlier = new Map(before?.applications.map((application) => [application.name, application]));
  const oldTemplate = old && templateOf(old, argocdNamespace);
  const unexpanded = before?.findings.length ? oldTemplate : undefined;
  const edited = now.applications.map((one) => editsOf(one, earlier.get(one.name) ?? unexpanded));

  const [fault] = now.findings;
  if (fault) {
    // What the template spells out holds for any generator.
    const template = templateOf(set, argocdNamespace);
    edited.unshift(template ? editsOf(template, oldTemplate) : []);
    const why = fault.message.replace(/^Its images are not known: /, '');
    verdict.add([notChecked('Values that come from a generator were not checked', why)]);
  }
  const changed = edited.filter((edits) => edits.length > 0);
  if (changed.length > MOST_APPLICATIONS) {
    verdict.add([notChecked('Not every Application was checked', `the limit is ${MOST_APPLICATIONS}`)]);
  }
  await pLimit(AT_A_TIME).map(changed.slice(0, MOST_APPLICATIONS), (edits) => judgeEdits(edits, context));
}

function templateOf(set: KubeObject, argocdNamespace: string): Application | undefined {
  const { apiVersion, kind } = APPLICATIONS;
  const written = stringAt(set, 'spec', 'template', 'metadata', 'name') ?? UNFILLED;
  const metadata = {
    name: written.includes(UNFILLED) ? set.metadata.name : written,
    namespace: set.metadata.namespace,
  };
  return usable({ apiVersion, kind, metadata, spec: at(set, 'spec', 'template', 'spec') }, argocdNamespace);
}

/** Undefined for one that Argo CD will reject by itself. */
function usable(object: KubeObject | undefined, argocdNamespace: string): Application | undefined {
  try {
    return object && parseApplication(liveManifest(object), argocdNamespace);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
