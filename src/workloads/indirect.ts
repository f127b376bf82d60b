// Operators are handed images in arguments and variables. Much else there parses as a reference too (`redis:6379`,
// `user:password`, `example.com/label:value`), so a candidate needs a telling name or an unmistakable form.
import { type ImageReference, tryParseReference, writtenHost } from '../image/reference.js';
import { listAt, type Path, stringAt } from '../system/shape.js';
import type { Container } from './pods.js';

export interface IndirectImage {
  text: string;
  path: Path;
  slot: string;
}

const NAMES_AN_IMAGE = /(?:^|[^a-z])(?:images?|img)(?:$|[^a-z])|image$/i;
// Beside `IMAGE_PROXY` stand `IMAGE_CREDS=user:password` and `IMAGE_RATIO=16:9`.
const ENDS_IN_IMAGE = /(?:image|(?<![a-z])img)s?(?:[-_.]?(?:name|ref|reference|override|default))?$/i;
const NAMES_SOMETHING_ELSE =
  /(?:policy|secrets?|tags?|prefix|suffix|registry|repo|repository|dir|path|file|size|format|type|pattern|regexp?|filter|host|addr|address|endpoint|service|server|port|password|token|auth|credentials?|creds|login|user|key)$/i;
// Where a build pushes its result, which need not exist yet.
const NAMES_AN_OUTPUT = /^(?:-t|-d)$|(?:^|[-_])(?:destination|dest|output|tag|target|push)(?:$|[-_])/i;
const VERSION = /^v?\d+\.\d+|^latest$/;
const KNOWN_REGISTRY =
  /(?:^|\.)(?:docker\.io|quay\.io|ghcr\.io|gcr\.io|pkg\.dev|ecr\.aws|azurecr\.io|mcr\.microsoft\.com)$|^registry[.-]|\.dkr\.ecr\./;

export function isPlaceholder(text: string): boolean {
  return /\$[({A-Za-z_]|\{\{|<[\w-]+>|%[\w(]|__[A-Z][A-Z_]*__/.test(text);
}

export function indirectImages({ fields, path }: Container): IndirectImage[] {
  const inWords = (['command', 'args'] as const).flatMap((list) => {
    let previous = '';
    return listAt(fields, list).flatMap((item, index) => {
      if (typeof item !== 'string') return [];
      return item.split(/[\s;]+/).flatMap((word) => {
        const [, assigned, value = word] = /^([^=]+)=(.*)$/.exec(word) ?? [];
        const name = assigned ?? (previous.startsWith('-') && !previous.includes('=') ? previous : '');
        previous = word;
        return imagesIn(name, value, [...path, list, index]);
      });
    });
  });
  const inVariables = listAt(fields, 'env').flatMap((variable, index) =>
    imagesIn(stringAt(variable, 'name') ?? '', stringAt(variable, 'value') ?? '', [...path, 'env', index, 'value']),
  );
  return [...inWords, ...inVariables];
}

function imagesIn(name: string, value: string, path: Path): IndirectImage[] {
  if (!value.includes(':') || NAMES_AN_OUTPUT.test(name)) return [];
  const surely = ENDS_IN_IMAGE.test(name) || name.startsWith('RELATED_IMAGE_');
  const perhaps = NAMES_AN_IMAGE.test(name) && !NAMES_SOMETHING_ELSE.test(name);
  const several = /[,\s]/.test(value.trim());
  return value.split(/[,\s]+/).flatMap((part) => {
    const text = part.replace(/^[\w.-]+=/, '').replace(/^["']|["']$/g, '');
    const image = isPlaceholder(text) ? undefined : tryParseReference(text);
    if (!image) return [];
    const named = surely || (perhaps && (image.name.includes('/') || VERSION.test(image.tag ?? '')));
    if (!(named ? isPlausible(image) : isUnmistakable(image))) return [];
    // The last part of the path survives both a move and a new tag.
    return [{ text, path, slot: name && !several ? name : `${name}/${image.path.split('/').at(-1)}` }];
  });
}

function isPlausible({ name, tag, digest }: ImageReference): boolean {
  if (digest) return true;
  if (tag === undefined || /^(?:TAG|VERSION|IMAGE_TAG|PLACEHOLDER|REPLACE_?ME|CHANGE_?ME)$/i.test(tag)) return false;
  const hostAndPort = !name.includes('/') && /^\d+$/.test(tag) && (tag.length > 3 || /\.|^localhost$/.test(name));
  return !hostAndPort;
}

function isUnmistakable(image: ImageReference): boolean {
  if (image.digest) return true;
  if (!isPlausible(image) || writtenHost(image.name) === undefined || /[A-Z]/.test(image.name)) return false;
  return KNOWN_REGISTRY.test(image.registry) || VERSION.test(image.tag ?? '');
}
