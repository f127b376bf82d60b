// Argo CD runs `kustomize edit` for these. `kubectl kustomize` has no such command, so the edits are made here.
import { type Fields, fieldsAt, listAt, stringAt, stringMapAt } from '../../system/shape.js';
import { type OpenSource, substitute } from '../open-source.js';
import { field, stringOf } from '../settings.js';
import { textOf, valueOf, type Written } from '../written.js';
import { entriesOfSource, ENTRY_KEYS } from './entries.js';
import { componentsOfSource } from './kustomization.js';

/** The source's kustomization with the Application's settings in it; undefined if it has none. */
export function editedKustomization(source: OpenSource, root: Written): Fields | undefined {
  const { settings } = source;
  if (!settings.last('kustomize')) return undefined;
  const edited = { ...fieldsAt(valueOf(root)) };
  const own = (key: string): unknown => {
    const written = field(root, key);
    return written && valueOf(written);
  };
  const set = (key: string, value: unknown): void => {
    edited[String(field(root, key)?.path.at(-1) ?? key)] = value;
  };
  const append = (key: string, items: unknown[], kept = listAt(own(key))): void => {
    if (items.length > 0) set(key, [...kept, ...items]);
  };

  for (const key of ['namePrefix', 'nameSuffix', 'namespace']) {
    if (settings.text('kustomize', key)) set(key, settings.text('kustomize', key));
  }
  const images = entriesOfSource(source, root).applied.map((entry) =>
    Object.fromEntries(ENTRY_KEYS.filter((key) => entry[key]).map((key) => [key, entry[key]])),
  );
  append('images', images, []);

  const replicas = settings.items('kustomize', 'replicas').map((entry) => ({
    name: stringOf(field(entry, 'name')),
    count: Number(textOf(field(entry, 'count') ?? entry)),
  }));
  append(
    'replicas',
    replicas,
    listAt(own('replicas')).filter((entry) => !replicas.some(({ name }) => name === stringAt(entry, 'name'))),
  );

  const labels = pairsOf(source, 'commonLabels', true);
  if (labels && settings.flag('kustomize', 'labelWithoutSelector')) {
    append('labels', [{ pairs: labels, includeTemplates: settings.flag('kustomize', 'labelIncludeTemplates') }]);
  } else if (labels) set('commonLabels', { ...fieldsAt(own('commonLabels')), ...labels });
  const annotations = pairsOf(source, 'commonAnnotations', settings.flag('kustomize', 'commonAnnotationsEnvsubst'));
  if (annotations) set('commonAnnotations', { ...fieldsAt(own('commonAnnotations')), ...annotations });

  append(
    'patches',
    settings.items('kustomize', 'patches').map((patch) => valueOf(patch)),
  );
  append(
    'components',
    componentsOfSource(source)
      .map(stringOf)
      .filter((path) => !listAt(own('components')).includes(path)),
  );
  return edited;
}

function pairsOf(source: OpenSource, key: string, substituted: boolean): Fields | undefined {
  const pairs = Object.entries(stringMapAt(source.settings.merged('kustomize', key)));
  if (pairs.length === 0) return undefined;
  return Object.fromEntries(pairs.map(([name, value]) => [name, substituted ? substitute(source, value) : value]));
}
