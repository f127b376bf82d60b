import {
  type ImageReference,
  InvalidReferenceError,
  isTag,
  parseReference,
  tryParseReference,
} from '../../image/reference.js';
import { type Faults, RuleFault } from './faults.js';
import { policyFrom, strategyOf } from './policy.js';
import { booleanOf, faultIn, type PolicySettings, present, type Setting, type Settings } from './settings.js';
import type { ApplicationRule } from './types.js';

/** The settings of one image, as Argo CD Image Updater's annotations and its resource both give them. */
export type ImageSettings = PolicySettings & Settings<'force-update' | 'pull-secret'>;

const PULL_SECRET = /^(?:secret:[^/#\s]+\/[^/#\s]+#\S+|pullsecret:[^/#\s]+\/[^/#\s]+|env:\w+|ext:\/.+)$/i;

/** @throws RuleFault if the text is not an image reference */
export function referenceOf(setting: Setting, text = setting.text): ImageReference {
  try {
    return parseReference(text);
  } catch (error) {
    if (!(error instanceof InvalidReferenceError)) throw error;
    const fix = 'Name the image as [HOST[:PORT]/]PATH, such as registry.example:5000/team/app.';
    throw faultIn(setting, `does not name an image: ${error.reason}`, fix);
  }
}

/** @throws RuleFault if the text is not a repository alone */
export function repositoryIn(setting: Setting): ImageReference {
  const image = referenceOf(setting);
  if (image.tag === undefined && image.digest === undefined) return image;
  throw faultIn(setting, 'has a tag or a digest', 'Name only the repository.');
}

/** Reads `[host/]path[:constraint]` with its settings. @throws RuleFault */
export async function imageRule(
  entry: Setting,
  settings: ImageSettings,
  faults: Faults,
): Promise<Pick<ApplicationRule, 'image' | 'policy' | 'forceUpdate' | 'pullSecret' | 'location'>> {
  const { image, constraint } = splitEntry(entry);
  const strategy = strategyOf(settings.strategy);
  const range = constraint === undefined ? undefined : { ...entry, label: 'the constraint', text: constraint };
  if (strategy === 'digest' && !isTag(constraint ?? '')) {
    throw faultIn(entry, 'names no tag for the digest strategy to follow', `Add the tag, as in ${image.name}:latest.`);
  }
  if (strategy !== 'semver' && range && !isTag(range.text)) {
    faults.add(faultIn(range, `has no effect on ${strategy}`, 'Narrow the tags with allow-tags instead.'), 'warning');
  }
  const filter = settings.filter && filterOf(settings.filter);
  return present({
    image: strategy === 'digest' ? { ...image, tag: constraint } : image,
    policy: await policyFrom({ ...settings, filter, range: strategy === 'semver' ? range : undefined }),
    forceUpdate: booleanOf(settings['force-update']) ?? false,
    pullSecret: settings['pull-secret'] && pullSecretOf(settings['pull-secret']),
    location: entry.location,
  });
}

function splitEntry(entry: Setting): { image: ImageReference; constraint?: string } {
  if (/^image:\s/.test(entry.text)) {
    const rest = entry.text.replace(/^image:\s+/, '');
    throw faultIn(entry, 'starts with "image: ", which belongs to a manifest', `Remove it:\n${rest}`);
  }
  const text = tryParseReference(entry.text.replace(/:[^/@:]*@/, '@')) ? entry.text.replace(/@.*/, '') : entry.text;
  // Only a colon after the last slash starts the constraint. Any other is a port's.
  const colon = text.indexOf(':', text.lastIndexOf('/') + 1);
  if (colon < 0) return { image: referenceOf(entry, text) };
  return { image: referenceOf(entry, text.slice(0, colon)), constraint: text.slice(colon + 1).trim() || undefined };
}

function filterOf(setting: Setting): Setting | undefined {
  if (setting.text.toLowerCase() === 'any') return undefined;
  if (/^regexp:/i.test(setting.text)) return { ...setting, text: setting.text.slice('regexp:'.length) };
  throw faultIn(setting, 'is neither "any" nor starts with "regexp:"', 'Write regexp:PATTERN, as in regexp:^v1\\.');
}

export function pullSecretOf({ label, text, location }: Setting): string {
  if (PULL_SECRET.test(text)) return text.replace(/^\w+/, (form) => form.toLowerCase());
  // The value is not shown, as it may be the password itself.
  const fix = 'Write pullsecret:NAMESPACE/NAME, secret:NAMESPACE/NAME#KEY, env:VARIABLE or ext:/PATH.';
  throw new RuleFault(`${label} is in none of the known forms`, fix, location);
}
