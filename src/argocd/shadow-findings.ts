import { locationName } from '../findings/names.js';
import type { Finding, Severity } from '../findings/types.js';
import type { Gate } from '../gate/gate.js';
import { formatReference, repositoryOf, tryParseReference } from '../image/reference.js';
import { compareVersions, parseVersion } from '../image/version.js';
import { isKind } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { groupBy } from '../system/collections.js';
import { listed } from '../system/words.js';
import type { Application } from './application.js';
import { type HiddenImage, hiddenImages, type HiddenSetting, hiddenSettings } from './hidden.js';
import { normalText, type ObservedSource } from './observe.js';
import { whereIs, type Written } from './written.js';

export interface Shadows {
  images: HiddenImage[];
  settings: HiddenSetting[];
  /** Each Application's images, running or hidden, in normal form, by its instance name. */
  typed: Map<string, Set<string>>;
  /** Whether an ImageUpdater was seen, which may write any Application's override file. */
  hasImageUpdater: boolean;
}

export interface ShadowOptions {
  /** Asked whether each hidden image exists. */
  gate?: Pick<Gate, 'judgeCandidate'>;
  /** The same Applications before the change, to tell a value that has just been typed. */
  base?: Shadows;
}

const ABOUT_EXISTENCE = ['image-missing', 'image-unverifiable'];

export function noShadows(manifests: readonly Manifest[]): Shadows {
  const hasImageUpdater = manifests.some(({ object }) =>
    isKind(object, 'argocd-image-updater.argoproj.io', 'ImageUpdater'),
  );
  return { images: [], settings: [], typed: new Map(), hasImageUpdater };
}

export function addShadows(shadows: Shadows, { instanceName }: Application, sources: readonly ObservedSource[]): void {
  if (sources.length === 0) return;
  const hidden = sources.flatMap(hiddenImages);
  shadows.images.push(...hidden);
  shadows.settings.push(...sources.flatMap(hiddenSettings));
  const running = sources.flatMap(({ images }) => images.map(({ text, traced }) => traced?.text ?? text));
  const texts = [...(shadows.typed.get(instanceName) ?? []), ...running, ...hidden.map(({ typed }) => typed)];
  shadows.typed.set(instanceName, new Set(texts.map(normalText)));
}

/** `override-shadowed`, and `image-missing` for an image that is typed but hidden. */
export async function shadowFindings(shadows: Shadows, { gate, base }: ShadowOptions = {}): Promise<Finding[]> {
  const isUpdated = ({ manifest }: Application): boolean =>
    shadows.hasImageUpdater ||
    'argocd-image-updater.argoproj.io/image-list' in (manifest.object.metadata.annotations ?? {});
  const ofImages = await Promise.all(
    shadows.images.map(async (hidden): Promise<Finding[]> => {
      const { application } = hidden.source;
      const existence = hidden.confirmed ? await existenceOf(hidden, gate) : [];
      const isNew = base?.typed.get(application.instanceName)?.has(normalText(hidden.typed)) === false;
      const isBroken = existence.some(({ severity }) => severity === 'error');
      const severity = isNew || isBroken ? 'error' : severityOf(hidden, isUpdated(application));
      return [...existence, ...(severity ? [imageFinding(hidden, severity)] : [])];
    }),
  );
  const lists = groupBy(shadows.settings, ({ by, source }) => `${source.application.instanceName} ${placeOf(by)}`);
  return [
    ...ofImages.flat(),
    ...[...lists.values()].map((hidden) => settingFinding(hidden, isUpdated(hidden[0].source.application))),
  ];
}

/** An updater leaves older versions behind in files: that is its normal work, and no finding. */
function severityOf({ typed, effective, layer, dropped }: HiddenImage, isUpdated: boolean): Severity | undefined {
  const order = compareTags(typed, effective);
  if (dropped || order === 'newer') return 'error';
  if (layer.holder.kind !== 'file') return isUpdated && order === 'older' ? 'warning' : 'error';
  return isUpdated || layer.kind === 'manifest' || layer.kind === 'chart' ? undefined : 'warning';
}

function compareTags(typed: string, effective: string): 'older' | 'newer' | undefined {
  const [one, other] = [tryParseReference(typed), tryParseReference(effective)];
  if (!one || !other || repositoryOf(one) !== repositoryOf(other)) return undefined;
  // Seven digits may be a commit's ID.
  const [a, b] = [one, other].map(({ tag = '' }) => (/^\d{7}$/.test(tag) ? undefined : parseVersion(tag)));
  const order = a && b ? compareVersions(a, b) : 0;
  return order === 0 ? undefined : order < 0 ? 'older' : 'newer';
}

async function existenceOf({ typed, source, layer }: HiddenImage, gate: ShadowOptions['gate']): Promise<Finding[]> {
  const { subject, destination } = source.application;
  const place = { subject, location: whereIs(layer) };
  const image = tryParseReference(typed);
  if (!image) {
    const message = `${JSON.stringify(typed)} is not an image reference. An override file hides it for now.`;
    return [{ code: 'invalid-reference', severity: 'error', message, fix: 'Correct it, or remove it.', ...place }];
  }
  const findings = (await gate?.judgeCandidate(image, { namespace: destination.namespace })) ?? [];
  return findings
    .filter(({ code }) => ABOUT_EXISTENCE.includes(code))
    .map((finding) => ({ ...finding, message: `${finding.message} An override file hides it for now.`, ...place }));
}

function placeOf(written: Written): string {
  const location = whereIs(written);
  return location ? locationName(location) : 'an override file';
}

function imageFinding({ typed, effective, layer, by, dropped, source }: HiddenImage, severity: Severity): Finding {
  const image = tryParseReference(typed);
  const cause = dropped ? 'replaces the whole list that holds it' : 'overrides it';
  return {
    code: 'override-shadowed',
    severity,
    message: `${typed} has no effect: ${placeOf(by)} ${cause}, so ${effective} runs.`,
    fix: dropped
      ? "Add it to the override file's list."
      : 'To run it, set it in the override file, or remove the entry there. Otherwise remove the hidden value, or set it to what runs.',
    ...(image && { image: formatReference(image) }),
    subject: source.application.subject,
    location: whereIs(layer),
  };
}

function settingFinding(hidden: [HiddenSetting, ...HiddenSetting[]], isUpdated: boolean): Finding {
  const [{ list, by, written, source }] = hidden;
  const names = hidden.map(({ name }) => name).filter(Boolean);
  const what = names.length > 0 ? `${listed(names, 8)} in ${list}` : list;
  // An updater may keep a version under a key that is not recognised as an image's.
  const mayBeUpdate = isUpdated && list === 'helm.parameters' && !hidden.some(({ dropped }) => dropped);
  return {
    code: 'override-shadowed',
    severity: mayBeUpdate ? 'warning' : 'error',
    message: `Setting ${what} has no effect: ${placeOf(by)} replaces the whole of ${list}.`,
    fix: `Copy it into the override file's ${list}, or remove it.`,
    subject: source.application.subject,
    location: whereIs(written),
  };
}
