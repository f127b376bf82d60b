import { posix } from 'node:path';
import type { ImageLayer } from '../../argocd/layers.js';
import type { OpenSource } from '../../argocd/open-source.js';
import type { Written } from '../../argocd/written.js';
import type { Finding, FindingCode, Location } from '../../findings/types.js';
import { type ImageReference, repositoryOf, tryParseReference } from '../../image/reference.js';
import type { Assignment, FilePlace, Place } from '../plan/draft.js';
import type { ApplicationRule, CurrentVersion, WriteBack } from '../rules/types.js';

/** One image of a source that a rule can move. */
export interface Site {
  source: OpenSource;
  /** Tells it from the source's other sites, before and after an edit. */
  id: string;
  /** The reference in effect; undefined if nothing sets one yet. */
  text: string | undefined;
  /** What decides its version now. */
  winner?: Written;
  layers: readonly ImageLayer[];
  /** The layers that give it a part. */
  applied?: readonly ImageLayer[];
  /** Whether the rule names this very place, and not only the repository. */
  named: boolean;
  /** The setting that an update writes, for messages. */
  setting: string;
  /** @throws TargetFault if there is nowhere to write it */
  assign(next: ImageReference): Assignment[];
}

/** Where one Application's updates go. */
export interface Writing extends Pick<WriteBack, 'method' | 'target'> {
  /** The Application itself, if it can be edited. */
  spec: Place | undefined;
}

/** A rule has no place to write to, or no single one. */
export class TargetFault extends Error {
  constructor(
    readonly code: FindingCode,
    message: string,
    readonly fix: string,
    readonly location?: Location,
  ) {
    super(message);
  }

  finding(about: Pick<Finding, 'subject' | 'location' | 'image'>): Finding {
    const { code, message, fix, location = about.location } = this;
    return { code, severity: 'error', message, fix, ...about, ...(location && { location }) };
  }
}

export function isImageOf(rule: Pick<ApplicationRule, 'image'>, text: string | undefined): boolean {
  const image = tryParseReference(text ?? '');
  return image !== undefined && repositoryOf(image) === repositoryOf(rule.image);
}

export function currentOf(rule: ApplicationRule, { text }: Site): CurrentVersion {
  const image = tryParseReference(text ?? '');
  if (!image) return {};
  const { tag, digest, path } = image;
  const version = { ...(tag && { tag }), ...(digest && { digest }) };
  if (isImageOf(rule, text)) return version;
  // A mirror keeps an image's name and its versions. Another image's tag says nothing about the rule's.
  return { ...(posix.basename(path) === posix.basename(rule.image.path) && version), elsewhere: true };
}

/** Whether a reference runs the wanted image. A chart may leave the tag out where there is a digest. */
export function runs(text: string | undefined, wanted: ImageReference): boolean {
  const image = tryParseReference(text ?? '');
  if (!image || repositoryOf(image) !== repositoryOf(wanted) || image.digest !== wanted.digest) return false;
  return image.tag === wanted.tag || (wanted.digest !== undefined && !(image.tag && wanted.tag));
}

/** `:tag@digest`, with what it has of them. */
export function versionSuffix({ tag, digest }: ImageReference): string {
  return (tag ? `:${tag}` : '') + (digest ? `@${digest}` : '');
}

/** The document of a repository's file in which something is written. */
export function fileOf({ holder }: Written): FilePlace | undefined {
  return holder.file && { ...holder.file, offset: holder.document?.root.start };
}
