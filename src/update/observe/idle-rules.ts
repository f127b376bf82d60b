// Rules that reach no Application. Nothing else would speak of them, and the run would pass as up to date.
import { type Application, isArgoKind } from '../../argocd/application.js';
import type { Discovery } from '../../argocd/discover.js';
import type { Finding } from '../../findings/types.js';
import { subjectOf } from '../../kube/objects.js';
import type { Manifest } from '../../manifests/manifest.js';
import { matchesWildcard } from '../../patterns/wildcard.js';
import { at, fieldsAt, listAt, type Path } from '../../system/shape.js';
import { Faults, RuleFault } from '../rules/faults.js';
import { unmatchedRefs } from '../rules/image-updater.js';

const IMAGE_LIST = 'argocd-image-updater.argoproj.io/image-list';

/** `discovery` must hold all the Applications that the ImageUpdaters could select. */
export function idleRules({ applications, manifests }: Discovery, imageUpdaters: readonly Manifest[]): Finding[] {
  const all = applications.map(({ manifest }) => manifest);
  const sets = manifests.filter(({ object }) => isArgoKind(object, 'ApplicationSet'));
  return [
    ...imageUpdaters.flatMap((updater) => idleRefs(updater, all)),
    ...applications.flatMap(misplacedList),
    ...sets.flatMap(listOnSet),
  ];
}

export function unmatchedNames(patterns: readonly string[], applications: readonly Application[]): Finding[] {
  return patterns
    .filter((pattern) => !applications.some(({ name }) => matchesWildcard(pattern, name)))
    .map((pattern) => ({
      code: 'invalid-config',
      severity: 'warning',
      message: `No Application is named ${JSON.stringify(pattern)}.`,
      fix: 'Correct --match-application-name.',
    }));
}

function idleRefs(updater: Manifest, applications: readonly Manifest[]): Finding[] {
  if (listAt(updater.object, 'spec', 'applicationRefs').length === 0) {
    return fault(updater, ['spec'], 'the ImageUpdater has no applicationRefs', 'List the Applications that it is for.');
  }
  const message = 'an entry of applicationRefs selects no Application';
  const fix = "Correct its namePattern or labelSelectors. Only Applications in the ImageUpdater's namespace count.";
  return unmatchedRefs(updater, applications).flatMap((ref) => fault(updater, ref, message, fix, 'warning'));
}

/** A slip in `annotations:`, or in its indentation, leaves the list where nothing reads it. */
function misplacedList({ manifest, document }: Application): Finding[] {
  const value = document?.value;
  const holders: Path[] = [[], ['metadata']].flatMap((above) => [
    above,
    ...Object.keys(fieldsAt(value, ...above)).map((key) => [...above, key]),
  ]);
  const holder = holders.find((path) => path.join('.') !== 'metadata.annotations' && at(value, ...path, IMAGE_LIST));
  if (!holder) return [];
  const message = `image-list is not read ${holder.length > 0 ? `under ${holder.join('.')}` : 'at the top level'}`;
  return fault(manifest, [...holder, IMAGE_LIST], message, 'Move it under metadata.annotations.');
}

function listOnSet(set: Manifest): Finding[] {
  const path = ['metadata', 'annotations', IMAGE_LIST];
  if (!at(set.object, ...path) || at(set.object, 'spec', 'template', ...path)) return [];
  const message = "an ApplicationSet's own annotations do not reach its Applications";
  return fault(set, path, message, 'Move image-list and its settings to spec.template.metadata.annotations.');
}

function fault(manifest: Manifest, path: Path, message: string, fix: string, severity?: 'warning'): Finding[] {
  const faults = new Faults(subjectOf(manifest.object));
  faults.add(new RuleFault(message, fix, manifest.locate(path)), severity);
  return faults.findings;
}
