import { type ImageReference, isDigest, repositoryOf, withVersion } from '../../image/reference.js';
import { groupBy } from '../../system/collections.js';
import { childOf, type MappingNode, resolved, type ScalarNode, type YamlNode } from '../../yaml/nodes.js';
import { nearest, quoted, RuleFault, suggestion } from './faults.js';
import { pullSecretOf, referenceOf, repositoryIn } from './image-entry.js';
import { type MarkedValue, versionIn } from './marked-values.js';
import { policyFrom, STRATEGY_NAMES } from './policy.js';
import { faultIn, POLICY_SETTINGS, present, type Setting, type Settings } from './settings.js';
import type { CurrentVersion, MarkedPlace, MarkerRule } from './types.js';

const OPTIONS = [...POLICY_SETTINGS, 'image', 'pull-secret'] as const;
type Options = Settings<(typeof OPTIONS)[number]>;
const OTHER_NAMES = new Map([
  ['min-age', 'minimum-age'],
  ['extract', 'sort-key'],
]);
const WORD = /([a-z][\w-]*)=(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S*))|\S+/gi;

interface Holding {
  image: ImageReference;
  current: CurrentVersion;
  places: MarkedPlace[];
}

/** Reads `# lockstep: [STRATEGY] [RANGE] [option=value]…`. @throws RuleFault */
export async function commentRule(value: MarkedValue): Promise<MarkerRule> {
  const options = optionsOf(value);
  const policy = await policyFrom(options);
  const follows = policy.strategy === 'digest';
  const { image, current, places } = holdsWhole(value, options)
    ? wholeReference(value, options)
    : bareTag(value, options, follows || policy.pinDigest !== undefined);
  if (follows && current.tag === undefined && (current.digest || places[0]?.part !== 'whole')) {
    throw new RuleFault('there is no tag for the digest strategy to follow', 'Write the tag too.', value.location);
  }
  return present({
    origin: 'comment',
    image: withVersion(image, { tag: follows ? (current.tag ?? 'latest') : undefined }),
    policy,
    pullSecret: options['pull-secret'] && pullSecretOf(options['pull-secret']),
    subject: value.subject,
    location: value.location,
    file: value.location.file,
    places,
    current,
  });
}

function optionsOf({ comment, location }: MarkedValue): Options {
  const options: Options = {};
  const set = (written: string, text: string): void => {
    const label = OPTIONS.find((known) => known === (OTHER_NAMES.get(written) ?? written));
    if (!label) throw new RuleFault(`${quoted(written)} is not an option`, suggestion(written, OPTIONS), location);
    if (options[label]) throw new RuleFault(`${label} is given twice`, 'Keep one.', location);
    if (text === '') throw new RuleFault(`${label} has no value`, `Write ${label}=VALUE, with no space.`, location);
    options[label] = { label, text: label === 'filter' ? text.replace(/^regexp:/, '') : text, location };
  };
  const range: string[] = [];
  for (const [word, name, double, single, bare = ''] of comment.matchAll(WORD)) {
    if (word.startsWith('#')) break;
    if (name && /^["']/.test(bare))
      throw new RuleFault(`the quote after ${name}= is not closed`, 'Close it.', location);
    if (name) set(name, double ?? single ?? bare);
    else if (word === 'allow-downgrade') set(word, 'true');
    else if (nearest(word, STRATEGY_NAMES)) set('strategy', word);
    else range.push(word);
  }
  if (range.length > 0) set('range', range.join(' ').replace(/^(["'])(.*)\1$/, '$2'));
  return options;
}

function holdsWhole({ node, key = '' }: MarkedValue, { image }: Options): boolean {
  if (isDigest(node.text)) return false;
  return /^[^@]*[/:]/.test(node.text) || (!image && /^(?:.*image|repository|newName)$/i.test(key));
}

function wholeReference(value: MarkedValue, options: Options): Holding {
  const { node, location } = value;
  const setting = { label: 'the marked value', text: node.text, location };
  const written = referenceOf(setting);
  if (written.tag === undefined && sibling(value, ['tag', 'newTag'])) {
    throw faultIn(setting, 'has its tag under another key', 'Move the comment to the line of the tag.');
  }
  if (options.image && repositoryOf(repositoryIn(options.image)) !== repositoryOf(written)) {
    throw faultIn(options.image, 'is not the image that the line names', 'Remove the option, or correct one of them.');
  }
  const current = present({ tag: written.tag, digest: written.digest });
  return { image: written, current, places: [{ part: 'whole', node, location }] };
}

function bareTag(value: MarkedValue, options: Options, wantsDigest: boolean): Holding {
  const { node, location } = value;
  const current = versionIn(node.value === null ? '' : node.text);
  if (!current) {
    const setting = { label: 'the marked value', text: node.text, location };
    throw faultIn(setting, 'is neither an image nor a tag', 'Put the comment on the line of the image or its tag.');
  }
  const image = repositoryIn(options.image ?? siblingRepository(value));
  const digest = sibling(value, ['digest', `${stemOf(value)}digest`]);
  const pinned = digest !== undefined && isDigest(digest.text);
  if (!digest || !(pinned || (wantsDigest && digest.value === ''))) {
    return { image, current, places: [{ part: 'version', node, location }] };
  }
  const places: MarkedPlace[] = [
    { part: 'tag', node, location },
    { part: 'digest', node: digest, location: value.document.source.locate(digest.start) },
  ];
  return { image, current: { ...current, ...(pinned && { digest: digest.text }) }, places };
}

/** `image` of `imageTag`, and `new` of `newTag`: what the keys that belong with it start with. */
function stemOf({ key = '' }: MarkedValue): string {
  return key.replace(/(?:tag|version)$/i, '');
}

function siblingRepository(value: MarkedValue): Setting {
  const stem = stemOf(value);
  // Under most keys `name` is a container's or a release's name, and would send the scan to a stranger's image.
  const nameIsImage = stem === 'new' || /image/i.test(stem || (value.parentKey ?? ''));
  const keys = ['repository', 'repo', 'image', 'imageName', ...(nameIsImage ? ['name'] : [])].map((key) => stem + key);
  const alone = stem === 'new' ? 'name' : stem.replace(/[-_.]$/, '');
  const path = stem === value.key ? undefined : sibling(value, nameIsImage ? [...keys, alone] : keys);
  if (!path?.text) {
    const fix = 'Name it in the comment:\n# lockstep: ~1.2 image=registry.example/team/app';
    throw new RuleFault('no key beside the tag says which image it belongs to', fix, value.location);
  }
  const registry = sibling(value, [`${stem}registry`])?.value;
  const prefix = typeof registry === 'string' && registry ? `${registry.replace(/\/$/, '')}/` : '';
  const text = path.text.startsWith(prefix) ? path.text : prefix + path.text;
  return { label: 'the repository beside the tag', text, location: value.location };
}

/** The scalar under the first of these keys that the value's mapping has, in any case. */
function sibling({ mapping, node }: MarkedValue, keys: readonly string[]): ScalarNode | undefined {
  if (!mapping) return undefined;
  const children = childrenOf(mapping);
  return keys
    .flatMap((key) => children.get(key.toLowerCase()) ?? [])
    .map(resolved)
    .find((child): child is ScalarNode => child.kind === 'scalar' && child !== node && child.value !== null);
}

const indexed = new WeakMap<MappingNode, Map<string, YamlNode[]>>();

/** By their keys in lower case. It is kept, since one mapping may hold thousands of markers. */
function childrenOf(mapping: MappingNode): Map<string, YamlNode[]> {
  const known = indexed.get(mapping);
  if (known) return known;
  const own = new Map(mapping.entries.map(({ key, node }) => [key.text, node]));
  const children = new Map<string, YamlNode[]>();
  for (const [lower, keys] of groupBy(Object.keys(mapping.value), (key) => key.toLowerCase())) {
    children.set(
      lower,
      keys.flatMap((key) => own.get(key) ?? childOf(mapping, key) ?? []),
    );
  }
  indexed.set(mapping, children);
  return children;
}
