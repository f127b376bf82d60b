import type { Subject } from '../findings/types.js';
import { formatReference, tryParseReference } from '../image/reference.js';
import { subjectOf } from '../kube/objects.js';
import type { Manifest } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import type { Path } from '../system/shape.js';
import { type ImageUse, imageUses } from '../workloads/images.js';
import { startsWith } from './helm/value-path.js';
import type { Trace, TracedImage } from './layers.js';
import type { OpenSource } from './open-source.js';
import { lastOfEach, type RenderOptions, renderSource } from './render.js';
import { traceImages } from './trace.js';
import { whereIs } from './written.js';

/** An image of the real render, with the layers that account for it. */
export interface RenderedImage {
  text: string;
  subject: Subject;
  indirect: boolean;
  /** Absent if no layer accounts for it: a template or a patch may spell it out. */
  traced?: TracedImage;
  /** Whether the layers give exactly this reference. If not, a template or a patch has changed it. */
  confirmed: boolean;
}

export interface ObservedSource {
  source: OpenSource;
  /** An image's location is its winning layer's, where that is known. */
  manifests: Manifest[];
  images: RenderedImage[];
  doubts: string[];
}

/** Renders a source, and sets what came out beside the layers that went in. */
export async function observeSource(source: OpenSource, options: RenderOptions): Promise<ObservedSource> {
  const trace = traceOrFault(source);
  const rendered = await renderSource(source, options).catch((error: unknown) => {
    // Our own reading knows the line in the Application; the tool only saw a copy.
    throw trace instanceof InputError && error instanceof InputError ? trace : error;
  });
  const { images: traces, doubts } = trace instanceof InputError ? { images: [], doubts: [trace.message] } : trace;
  const images: RenderedImage[] = [];
  const manifests = rendered.map((manifest): Manifest => {
    const uses = imageUses(manifest.object).map((use) => ({ path: use.path, image: account(manifest, use, traces) }));
    images.push(...uses.map(({ image }) => image));
    if (source.type === 'Directory') return manifest;
    const winnerAt = (path: Path): TracedImage['winner'] | undefined =>
      uses.find((use) => use.image.confirmed && startsWith(path, use.path))?.image.traced?.winner;
    const locate: Manifest['locate'] = (path) => {
      const winner = winnerAt(path);
      return (winner && whereIs(winner)) ?? manifest.locate(path);
    };
    return { object: manifest.object, locate };
  });
  return { source, manifests, images, doubts };
}

/** Without the objects, and their images, that a later source replaces. */
export function asApplied(sources: readonly ObservedSource[]): ObservedSource[] {
  const applied = new Set(lastOfEach(sources.map(({ manifests }) => manifests)));
  const keyOf = ({ kind, namespace, name }: Subject): string => `${kind}/${namespace}/${name}`;
  return sources.map((source) => {
    const manifests = source.manifests.filter((manifest) => applied.has(manifest));
    const kept = new Set(manifests.map(({ object }) => keyOf(subjectOf(object))));
    return { ...source, manifests, images: source.images.filter(({ subject }) => kept.has(keyOf(subject))) };
  });
}

function traceOrFault(source: OpenSource): Trace | InputError {
  try {
    return traceImages(source);
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}

export function normalText(text: string): string {
  const image = tryParseReference(text);
  return image ? formatReference(image) : text;
}

function account({ object }: Manifest, use: ImageUse, traces: readonly TracedImage[]): RenderedImage {
  const subject = subjectOf(object, use.container);
  const rest = { text: use.text, subject, indirect: use.role === 'indirect' };
  // Kustomize leaves arguments and variables alone, so its layers say nothing about them.
  const possible = traces.filter(
    (traced) => !traced.subject || (!rest.indirect && isSameContainer(traced.subject, subject)),
  );
  const normal = normalText(use.text);
  const exact = possible.filter(({ text }) => normalText(text) === normal);
  const near =
    exact.length > 0 ? exact : possible.filter((traced) => traced.subject ?? isSameName(traced.text, use.text));
  const [traced] = near.toSorted((a, b) => likeness(b, subject) - likeness(a, subject));
  return { ...rest, traced, confirmed: exact.length > 0 };
}

function isSameContainer(written: Subject, rendered: Subject): boolean {
  // A kustomization may add a prefix and a suffix to the name.
  return (
    written.kind === rendered.kind && written.container === rendered.container && rendered.name.includes(written.name)
  );
}

/** A template may put a registry in front. */
function isSameName(traced: string, rendered: string): boolean {
  const [one, other] = [traced, rendered].map((text) => text.replace(/@.*/s, '').replace(/:[^/:]*$/, ''));
  return `/${other}`.endsWith(`/${one}`);
}

/** Among layers that give one image, the likeliest is the one named after the container or the object. */
function likeness({ subject: written, valuePaths = {} }: TracedImage, { name, namespace, container }: Subject): number {
  if (written) return written.name.length + Number(written.namespace === namespace);
  const keys = (valuePaths.image ?? valuePaths.repository ?? []).map((key) => String(key).toLowerCase());
  const words = `${name}-${container}`.split('-');
  return keys.filter((key) => key === container || words.includes(key)).length - keys.length / 100;
}
