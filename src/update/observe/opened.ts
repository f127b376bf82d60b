import { type Application, parseApplication } from '../../argocd/application.js';
import { type OpenSource, openSources } from '../../argocd/open-source.js';
import { type Repositories, withEdits } from '../../argocd/repositories.js';
import type { Written } from '../../argocd/written.js';
import { type Manifest, manifestsIn } from '../../manifests/manifest.js';
import { InputError } from '../../system/errors.js';
import { fieldsAt } from '../../system/shape.js';
import type { Draft, FilePlace, Place } from '../plan/draft.js';
import type { ApplicationRules, CurrentVersion } from '../rules/types.js';
import { Renders } from '../targets/renders.js';
import { currentOf, fileOf, type Site, type Writing } from '../targets/site.js';
import { candidatesOf, type Claim } from '../targets/sites.js';
import { Survey } from '../targets/survey.js';

/** An Application as one view shows it, with what is needed to read it again under a draft. */
export interface Opened {
  application: Application;
  rules: ApplicationRules;
  writing: Writing;
  repositories: Repositories;
  surveys: Survey[];
  renders: Renders;
}

const NO_RENDERS = new Renders(false);

export function placeOf(written: Written, { spec }: Writing): Place | undefined {
  if (written.holder.within) return undefined;
  return written.holder.kind === 'spec' ? spec : fileOf(written);
}

export function placesWritten({ rule, site }: Claim): Place[] {
  try {
    return site.assign(rule.image).map(({ place }) => place);
  } catch {
    // It is reported when there is something to write.
    return [];
  }
}

/** The version of a site if one file had another text. */
export async function versionWith(
  opened: Opened,
  claim: Claim,
  file: FilePlace,
  text: string,
): Promise<CurrentVersion | undefined> {
  const { application, writing } = opened;
  const repositories = withEdits(opened.repositories, (tree) =>
    tree === file.tree ? new Map([[file.path, text]]) : undefined,
  );
  const isSpec =
    writing.spec && 'tree' in writing.spec && writing.spec.tree === file.tree && writing.spec.path === file.path;
  const site = await siteAmong(opened, claim, async () => {
    const earlier = isSpec ? earlierApplication(application, file, text) : application;
    return earlier ? openSources(earlier, repositories) : [];
  });
  return site && currentOf(claim.rule, site);
}

/** The reference of a site once a draft is written. */
export async function textUnder(draft: Draft, opened: Opened, claim: Claim): Promise<string | undefined> {
  return (await siteAmong(opened, claim, () => sourcesUnder(draft, opened)))?.text;
}

/** The draft must be complete. */
export function sourcesUnder(draft: Draft, { application, writing, repositories }: Opened): Promise<OpenSource[]> {
  const { manifest } = application;
  const spec = writing.method === 'argocd' && writing.spec && fieldsAt(draft.document(writing.spec).value, 'spec');
  const edited = spec ? withManifest(application, { ...manifest, object: { ...manifest.object, spec } }) : application;
  return openSources(edited, {
    open: async (address, asker) => draft.applied(await repositories.open(address, asker)),
  });
}

/** A claim's site in another state of the Application's sources, by the files alone. */
async function siteAmong(
  { writing, surveys }: Opened,
  claim: Claim,
  open: () => Promise<OpenSource[]>,
): Promise<Site | undefined> {
  try {
    const source = (await open())[surveys.indexOf(claim.survey)];
    const found = source
      ? await candidatesOf([new Survey(source, writing.target, NO_RENDERS)], claim.rule, writing)
      : [];
    return (found.find(({ site }) => site.id === claim.site.id) ?? (found.length === 1 ? found[0] : undefined))?.site;
  } catch (error) {
    // An old version of one file need not fit the present ones.
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function earlierApplication(
  application: Application,
  { tree, path }: FilePlace,
  text: string,
): Application | undefined {
  const manifests = tree
    .withEdits(new Map([[path, text]]))
    .documents(path)
    .flatMap(manifestsIn);
  const manifest = manifests.find(
    ({ object }) => object.kind === 'Application' && object.metadata.name === application.name,
  );
  return manifest && withManifest(application, manifest);
}

/** The same Application with another spec. */
function withManifest(application: Application, manifest: Manifest): Application {
  return { ...application, manifest, document: undefined, sources: parseApplication(manifest).sources };
}
