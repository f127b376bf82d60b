// What override files hide. Each is found by tracing the source again without them.
import { tryParseReference } from '../image/reference.js';
import { groupBy, uniqueBy } from '../system/collections.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { formatValuePath, parseValuePath } from './helm/value-path.js';
import type { ImageLayer, TracedImage } from './layers.js';
import { normalText, type ObservedSource } from './observe.js';
import type { OpenSource } from './open-source.js';
import { field, itemsOf, Settings } from './settings.js';
import { traceImages } from './trace.js';
import { textOf, valueOf, whereIs, type Written } from './written.js';

/** An image that someone typed, and that would run but for an override file. */
export interface HiddenImage {
  source: OpenSource;
  typed: string;
  layer: Written & Pick<ImageLayer, 'kind'>;
  effective: string;
  /** The place in the override file. */
  by: Written;
  /** True if the file says nothing of this image, and only discards the list that held it. */
  dropped: boolean;
  /** False if a template or a patch changes what the layers give, so that `typed` may not be what would run. */
  confirmed: boolean;
}

/** Any other setting that an override file discards. Its value may be secret, so only its name is kept. */
export interface HiddenSetting {
  source: OpenSource;
  /** Such as `helm.parameters`. */
  list: string;
  name: string;
  written: Written;
  by: Written;
  dropped: boolean;
}

const REPLACED_WHOLE = [
  ['helm', 'parameters'],
  ['helm', 'fileParameters'],
  ['helm', 'valueFiles'],
  ['helm', 'values'],
  ['kustomize', 'patches'],
  ['kustomize', 'components'],
  ['kustomize', 'replicas'],
];

export function hiddenImages({ source, images }: ObservedSource): HiddenImage[] {
  const { roots } = source.settings;
  if (roots.length < 2) return [];
  const running = new Map(
    images.flatMap(({ traced, confirmed }) => (traced ? [[keyOf(traced), confirmed] as const] : [])),
  );
  const effective = groupBy(tracedWith(source, roots), keyOf);
  const hidden = roots.slice(1).flatMap((override, index) =>
    [...groupBy(tracedWith(source, roots.slice(0, index + 1)), keyOf)].flatMap(([key, before]) =>
      before.flatMap((typed, nth) => {
        // One manifest can be included twice, through different kustomizations.
        const now = running.has(key) ? effective.get(key)?.[nth] : undefined;
        const found = now && compare(typed, now, override);
        return found ? [{ ...found, source, confirmed: running.get(key) === true }] : [];
      }),
    ),
  );
  return uniqueBy(hidden, ({ typed, layer }) => JSON.stringify([typed, whereIs(layer), layer.path]));
}

function tracedWith(source: OpenSource, roots: readonly Written[]): TracedImage[] {
  try {
    return traceImages({ ...source, settings: new Settings(roots) }).images;
  } catch (error) {
    // It renders only with its override files.
    if (error instanceof InputError || error instanceof UnavailableError) return [];
    throw error;
  }
}

/** The same for one image whatever its settings. */
function keyOf({ valuePaths, layers: [first] }: TracedImage): string {
  return JSON.stringify(
    valuePaths ? (valuePaths.image ?? valuePaths.repository) : first && [whereIs(first), first.path],
  );
}

function compare(
  typed: TracedImage,
  now: TracedImage,
  override: Written,
): Omit<HiddenImage, 'source' | 'confirmed'> | undefined {
  if (normalText(typed.text) === normalText(now.text) || isPinnedBy(typed.text, now.text)) return undefined;
  const layer = typed.winner;
  const discardedBy = now.layers.find((other) => isSamePlace(other, layer))?.discardedBy;
  const replacement = now.layers.findLast(({ holder, discardedBy: gone }) => holder.kind === 'override' && !gone);
  const isDefault = layer.kind === 'manifest' || layer.kind === 'chart' || layer.kind === 'app-version';
  if (isDefault && !isVersionOf(typed, now)) return undefined;
  // A new registry or repository leaves the typed version in effect.
  if (isSamePlace(layer, now.winner)) return undefined;
  const by = replacement ?? discardedBy ?? override;
  return { typed: typed.text, layer, effective: now.text, by, dropped: !replacement && !!discardedBy };
}

function isSamePlace(one: Written, other: Written): boolean {
  const name = (written: Written): string => JSON.stringify([written.holder.kind, whereIs(written), written.path]);
  return name(one) === name(other);
}

/** Adding the digest of the typed tag hides nothing. */
function isPinnedBy(typed: string, effective: string): boolean {
  return (
    !typed.includes('@') &&
    /:[^/:]*@/.test(effective) &&
    normalText(effective.replace(/@.*/s, '')) === normalText(typed)
  );
}

/** A default such as `app`, `app:latest` or another team's chart is there to be overridden. */
function isVersionOf({ text, winner }: TracedImage, now: TracedImage): boolean {
  const [image, effective] = [tryParseReference(text), tryParseReference(now.text)];
  const isOwn = winner.kind !== 'app-version' && winner.holder.file !== undefined;
  return (
    isOwn &&
    image?.registry === effective?.registry &&
    image?.path === effective?.path &&
    /[1-9]/.test(image?.tag ?? '')
  );
}

export function hiddenSettings({
  source,
  images,
}: {
  source: OpenSource;
  images: readonly { traced?: TracedImage }[];
}): HiddenSetting[] {
  const imagePaths = new Set(
    images.flatMap(({ traced }) => Object.values(traced?.valuePaths ?? {}).map(formatValuePath)),
  );
  return REPLACED_WHOLE.flatMap((keys) => {
    const [by, ...weaker] = source.settings.all(...keys).reverse();
    if (!by || weaker.length === 0) return [];
    const list = keys.join('.');
    const kept = entriesOf(by);
    return weaker.flatMap(entriesOf).flatMap(({ name, content, written }): HiddenSetting[] => {
      const namesakes = kept.filter((entry) => entry.name === name);
      if (namesakes.some((entry) => entry.content === content)) return [];
      if (list === 'helm.parameters' && imagePaths.has(formatValuePath(parseValuePath(name)))) return [];
      return [{ source, list, name, written, by, dropped: namesakes.length === 0 }];
    });
  });
}

function entriesOf(setting: Written): { name: string; content: string; written: Written }[] {
  if (!Array.isArray(valueOf(setting)))
    return [{ name: '', content: JSON.stringify(valueOf(setting)), written: setting }];
  return itemsOf(setting).map((written) => {
    const text = (key: string): string | undefined => {
      const found = field(written, key);
      return found && textOf(found);
    };
    const content = text('value') ?? text('count') ?? text('path') ?? text('patch') ?? '';
    return { name: textOf(written) ?? text('name') ?? text('path') ?? '', content, written };
  });
}
