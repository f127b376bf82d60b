// The lists of an Argo CD source (Helm parameters, Kustomize images, plugin variables), in its spec or an override file.
import type { OpenSource } from '../../argocd/open-source.js';
import { valueOf } from '../../argocd/written.js';
import { at, fieldsAt, listAt, type Path, stringAt } from '../../system/shape.js';
import { type Data, staysText } from '../../yaml/edit/spelling.js';
import type { Assignment, Edit } from '../plan/draft.js';
import { TargetFault, type Writing } from './site.js';

/** Edits to a list, with paths that start at an index. */
type ListEdits = (items: readonly unknown[]) => Edit[];

/** An assignment to one list of the source, wherever the Application writes it. */
export function assignInList(
  source: OpenSource,
  writing: Writing,
  keys: [string, string],
  edit: ListEdits,
): Assignment {
  const inSpec = writing.method === 'argocd';
  const root = inSpec ? source.source.specPath : [];
  // A list in an override file replaces the whole list beneath it, so a new one starts as a copy of that.
  const inEffect = inSpec ? [] : source.settings.items(...keys).map((item) => valueOf(item) as Data);
  return {
    place: inSpec ? specOf(source, writing) : overrideOf(source, writing),
    edits(document) {
      const list = keys.reduce<Path>((path, key) => [...path, spelledIn(at(document, ...path), key)], root);
      const carried = Array.isArray(at(document, ...list)) ? [] : inEffect;
      const edits = [
        ...carried.map((value, index) => ({ path: [index], value, carried: true })),
        ...edit([...listAt(document, ...list), ...carried]),
      ];
      return edits.map((one) => ({ ...one, path: [...list, ...one.path] }));
    },
  };
}

/** Sets `value` in the entry that has this `name`. `forceKey` is the field that keeps Helm from retyping it. */
export function setNamed(name: string, value: string, forceKey?: string): ListEdits {
  return (items) => {
    const index = items.findLastIndex((item) => stringAt(item, spelledIn(item, 'name')) === name);
    if (index < 0) return [{ path: [items.length], value: { name, value, ...(forceKey && { [forceKey]: true }) } }];
    const set = (key: string, to: Data): Edit => ({ path: [index, spelledIn(items[index], key)], value: to });
    return [set('value', value), ...(forceKey && !staysText(value) ? [set(forceKey, true)] : [])];
  };
}

/** A key as a mapping spells it. Argo CD and Kustomize read theirs in any case. */
export function spelledIn(mapping: unknown, key: string): string {
  return Object.keys(fieldsAt(mapping)).findLast((name) => name.toLowerCase() === key.toLowerCase()) ?? key;
}

function specOf({ application: { owner } }: OpenSource, { spec }: Writing): Assignment['place'] {
  if (spec) return spec;
  const why = owner ? `the ApplicationSet ${owner.name} generates it` : 'it is not a document of its own';
  throw new TargetFault(
    'invalid-config',
    `The write-back method argocd edits the Application, but ${why}.`,
    'Set write-back-method to git.',
  );
}

function overrideOf({ source, tree, folder, overrideFile }: OpenSource, { target }: Writing): Assignment['place'] {
  if (source.chart) throw chartHasNoFiles();
  return { tree, path: target?.path ? tree.resolve(folder, target.path) : tree.real(overrideFile) };
}

export function chartHasNoFiles(): TargetFault {
  return new TargetFault(
    'invalid-config',
    'The source is a chart repository, which git cannot write to, and it takes no values file from git.',
    'Add a git source with "ref: values" and name a file of it in helm.valueFiles, or use the method argocd.\nvalueFiles: [$values/values.yaml]',
  );
}

export function wrongTarget({ type }: OpenSource, { target }: Writing): TargetFault {
  const named =
    target?.kind === 'helm-values'
      ? 'Helm values'
      : target?.kind === 'override'
        ? 'an override file'
        : 'a kustomization';
  return new TargetFault(
    'invalid-config',
    `The write-back target is ${named}, but the image comes from a source of type ${type}.`,
    'Remove write-back-target, or name one that this source reads.',
  );
}
