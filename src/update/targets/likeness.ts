// Two Helm sources are alike if they have the same templates, and values that differ only in texts which the templates
// never mention and so cannot branch on. A render of one then shows which values the other's images come from.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { type Chart, textAt } from '../../argocd/helm/chart.js';
import type { HelmValues } from '../../argocd/helm/values.js';
import type { Trace } from '../../argocd/layers.js';
import { valueOf } from '../../argocd/written.js';
import { remember } from '../../system/collections.js';
import { at, isFields } from '../../system/shape.js';

export interface Likeness {
  key: string;
  /** The texts that the key leaves out, in the order in which they first occur. */
  masked: string[];
  /** The images that the values describe. */
  described: string[];
}

interface Templates {
  hash: string;
  /** Undefined if some of them are packed, so that what they mention is not known. */
  text: string | undefined;
  mentions: Map<string, boolean>;
}

const RENDER_SETTINGS = ['kubeVersion', 'apiVersions', 'skipCrds', 'skipTests', 'skipSchemaValidation', 'version'];
const READ_BY_HELM = /^(?:templates|charts|crds|\.helmignore|values\.schema\.json|requirements\.yaml)$/;
// Keyed by the parsed Chart.yaml, which a tree shares with its drafts.
const templatesOfChart = new WeakMap<object, Templates>();

export function likenessOf(values: HelmValues, trace: Trace, edited: readonly string[]): Likeness {
  const { chart, settings, application } = values.source;
  const templates = chart && templatesOf(chart);
  const ofImages = new Set(trace.images.flatMap(({ layers }) => layers.map(({ text }) => text)));
  const masked = new Map<string, number>();
  const mask = (text: string): number => remember(masked, text, () => masked.size);
  const shape = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(shape);
    if (isFields(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shape(item)]));
    if (typeof value !== 'string' && typeof value !== 'number') return value;
    const text = String(value);
    const decides = templates?.text === undefined ? !ofImages.has(text) : mentions(templates, text);
    return decides || /^(?:|0|true|false|null)$|\{\{/i.test(text) ? text : [typeof value, mask(text)];
  };
  const names = [
    application.name,
    settings.text('helm', 'releaseName'),
    application.destination.namespace,
    chart?.name,
  ];
  const parts = [
    templates?.hash,
    edited,
    RENDER_SETTINGS.map((key) => settings.merged('helm', key)),
    values.sheets.map(
      ({ kind, root, prefix, text, discardedBy }) => !discardedBy && [kind, prefix, shape(text ?? valueOf(root))],
    ),
    trace.images.map(({ valuePaths }) => valuePaths),
    names.map((name) => name && mask(name)),
  ];
  const key = createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  return { key, masked: [...masked.keys()], described: trace.images.map(({ text }) => text) };
}

/** The images of one source as a like one would have them; undefined if it takes a render to tell. */
export function translate(images: readonly string[], from: Likeness, to: Likeness): string[] | undefined {
  const differing = from.masked.filter((text, index) => text !== to.masked[index]);
  const forms = ({ described }: Likeness): string[] => [...described, ...described.map(withoutTagBeforeDigest)];
  const [theirs, ours] = [forms(from), forms(to)];
  const translated = images.map(
    (text) => ours[theirs.indexOf(text)] ?? (differing.some((part) => text.includes(part)) ? undefined : text),
  );
  return translated.every((text) => text !== undefined) ? translated : undefined;
}

function withoutTagBeforeDigest(text: string): string {
  return text.replace(/:[^:/@]+@/, '@');
}

function mentions(templates: Templates, text: string): boolean {
  return remember(templates.mentions, text, () => templates.text?.includes(text) ?? true);
}

function templatesOf(chart: Chart): Templates {
  const document = chart.metadata.holder.document ?? chart;
  const known = templatesOfChart.get(document);
  if (known) return known;
  const { tree, folder, metadata, subcharts } = chart;
  const read = (isWanted: (name: string) => boolean): [string, Buffer][] =>
    tree
      .list(folder)
      .filter(isWanted)
      .flatMap((name) => [posix.join(folder, name), ...tree.walk(posix.join(folder, name))])
      .map((path) => [posix.relative(folder, path), tree.bytes(path) ?? Buffer.alloc(0)]);
  let files = read((name) => READ_BY_HELM.test(name));
  if (files.some(([, bytes]) => bytes.includes('.Files'))) files = read(() => true);

  const fetched = subcharts.filter(({ vendored }) => !vendored).map((subchart) => templatesOf(subchart.chart));
  const hash = createHash('sha256');
  const appVersion = textAt(metadata, 'appVersion');
  hash.update(JSON.stringify([appVersion, at(valueOf(metadata), 'dependencies'), fetched.map((one) => one.hash)]));
  for (const [path, bytes] of files) hash.update(`${path}\0${bytes.length}\0`).update(bytes);
  const isPacked = files.some(([path]) => path.endsWith('.tgz')) || fetched.some(({ text }) => text === undefined);
  const texts = [appVersion, ...files.map(([, bytes]) => bytes.toString()), ...fetched.map(({ text }) => text)];
  const templates = { hash: hash.digest('hex'), text: isPacked ? undefined : texts.join('\n'), mentions: new Map() };
  templatesOfChart.set(document, templates);
  return templates;
}
