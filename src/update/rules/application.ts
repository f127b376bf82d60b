import { isDeepStrictEqual } from 'node:util';
import { repositoryOf } from '../../image/reference.js';
import { isKind, type KubeObject, subjectOf } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import { listed } from '../../system/words.js';
import { annotationRules, hasImageList } from './annotations.js';
import { Faults, RuleFault } from './faults.js';
import { imageUpdaterRules } from './image-updater.js';
import type { ApplicationRules } from './types.js';
import { DEFAULT_WRITE_BACK } from './write-back.js';

type Claim = Omit<ApplicationRules, 'findings'>;

export function isImageUpdater(object: KubeObject): boolean {
  return isKind(object, 'argocd-image-updater.argoproj.io', 'ImageUpdater');
}

/** The rules of the ImageUpdaters that select an Application, or else of its annotations. Undefined if it has none. */
export async function applicationRules(
  application: Manifest,
  imageUpdaters: readonly Manifest[],
): Promise<ApplicationRules | undefined> {
  const subject = subjectOf(application.object);
  const faults = new Faults(subject);
  const claims: Claim[] = [];
  for (const updater of imageUpdaters) {
    const claim = await imageUpdaterRules(updater, application, faults);
    if (claim) claims.push({ ...claim, imageUpdater: subjectOf(updater.object) });
  }
  if (claims.length === 0 && hasImageList(application)) claims.push(await annotationRules(application, faults));
  if (claims.length === 0 && faults.findings.length === 0) return undefined;

  const working = claims.filter(({ rules }) => rules.length > 0);
  const agreed = working.every((claim, index) => working.slice(0, index).every((other) => agree(claim, other)));
  if (!agreed) {
    const names = listed(working.flatMap(({ imageUpdater }) => imageUpdater?.name ?? []));
    const message = `the ImageUpdaters ${names} all select it, for the same image or with different write-back settings`;
    faults.add(new RuleFault(message, 'Narrow their applicationRefs, so that one selects it.', application.locate([])));
  }
  return {
    ...(working[0] ?? claims[0] ?? { writeBack: DEFAULT_WRITE_BACK }),
    rules: agreed ? working.flatMap(({ rules }) => rules.map((rule) => ({ ...rule, subject }))) : [],
    findings: faults.findings,
  };
}

function agree(a: Claim, b: Claim): boolean {
  const images = new Set(a.rules.map(({ image }) => repositoryOf(image)));
  return (
    isDeepStrictEqual({ ...a.writeBack, location: undefined }, { ...b.writeBack, location: undefined }) &&
    !b.rules.some(({ image }) => images.has(repositoryOf(image)))
  );
}
