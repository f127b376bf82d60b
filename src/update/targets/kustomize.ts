import { matches, split } from '../../argocd/kustomize/entries.js';
import type { ImageLayer, TracedImage } from '../../argocd/layers.js';
import { kustomizationOf, type OpenSource } from '../../argocd/open-source.js';
import { valueOf } from '../../argocd/written.js';
import { type ImageReference, tryParseReference } from '../../image/reference.js';
import { at, listAt, stringAt } from '../../system/shape.js';
import type { Assignment, Edit } from '../plan/draft.js';
import type { ApplicationRule } from '../rules/types.js';
import { isImageOf, type Site, TargetFault, versionSuffix, type Writing } from './site.js';
import { assignInList, spelledIn, wrongTarget } from './source-lists.js';
import type { Survey } from './survey.js';

/** What a render shows may have no layers. */
type Found = Pick<TracedImage, 'text' | 'layers' | 'kustomizeName'> & Partial<Pick<TracedImage, 'winner' | 'applied'>>;

export async function kustomizeSites(survey: Survey, rule: ApplicationRule, writing: Writing): Promise<Site[]> {
  const { source } = survey;
  const images = await imagesOf(survey);
  const isNamed = ({ kustomizeName, text }: Found): boolean =>
    kustomizeName !== undefined &&
    kustomizeName === rule.kustomizeName &&
    // An entry that already points the name at a third repository is someone's decision.
    (isImageOf(rule, text) || split(text).name === kustomizeName || survey.mayReplace(rule));
  const named = images.some(isNamed);
  return images.flatMap((image, index): Site[] => {
    if (!(named ? isNamed(image) : isImageOf(rule, image.text))) return [];
    const newName = isImageOf(rule, image.text) ? split(image.text).name : rule.image.name;
    const assign = (next: ImageReference): Assignment[] => {
      const entry = { source, image, images, newName, next };
      if (writing.method === 'argocd' || (writing.target?.kind ?? 'override') === 'override')
        return [inList(entry, writing)];
      if (writing.target?.kind !== 'kustomization') throw wrongTarget(source, writing);
      return [inKustomization(entry, writing.target.path)];
    };
    const { text, winner, layers, applied } = image;
    return [
      { source, id: `image ${index}`, text, winner, layers, applied, named, setting: 'the Kustomize image', assign },
    ];
  });
}

/** Where the files leave doubt, a render says which images run, and the files say what they can about each. */
async function imagesOf(survey: Survey): Promise<Found[]> {
  const traced = survey.trace.images;
  const rendered = survey.trace.doubts.length > 0 ? await survey.running() : undefined;
  return (
    rendered?.map((text) => {
      const { name } = split(text);
      const alike = traced.find((image) => split(image.text).name === name);
      const kustomizeName = alike?.kustomizeName ?? survey.renamedTo(name) ?? name;
      return traced.find((image) => image.text === text) ?? { text, layers: [], kustomizeName };
    }) ?? traced
  );
}

interface Entry {
  source: OpenSource;
  image: Found;
  /** All of the source's. */
  images: Found[];
  newName: string;
  next: ImageReference;
}

function inList(entry: Entry, writing: Writing): Assignment {
  const { source, images, newName, next } = entry;
  const name = nameFor(entry, kustomizationOf(source.tree, source.folder));
  const value = (name === newName ? '' : `${name}=`) + newName + versionSuffix(next);
  return assignInList(source, writing, ['kustomize', 'images'], (items) => {
    const names = items.map((item) => (typeof item === 'string' ? nameInArgument(item) : ''));
    return [{ path: [indexFor(name, names, images)], value }];
  });
}

function inKustomization(entry: Entry, folder: string): Assignment {
  const { source, images, newName, next } = entry;
  const { tree } = source;
  const named = tree.resolve(source.folder, folder);
  const file = tree.kind(named) === 'file' ? named : kustomizationOf(tree, named);
  if (!file) {
    const fix = "Name a folder that has one. The path starts at the source's, or with / at the repository's root.";
    throw new TargetFault('invalid-config', `The write-back target ${tree.nameOf(named)} has no kustomization.`, fix);
  }
  const name = nameFor(entry, file);
  return {
    place: { tree, path: tree.real(file) },
    edits(document): Edit[] {
      const key = spelledIn(document, 'images');
      const items = listAt(document, key);
      const index = indexFor(name, items.map(nameInEntry), images);
      const [item, renames] = [items[index], newName !== split(name).name && !isRenamedAbove(entry, file)];
      const fields = { name, newName: renames ? newName : '', newTag: next.tag ?? '', digest: next.digest ?? '' };
      const wanted = Object.entries(fields).filter(
        ([field, value]) => value || (field === 'digest' && at(item, spelledIn(item, field))),
      );
      if (!item) return [{ path: [key, index], value: Object.fromEntries(wanted) }];
      return wanted.map(([field, value]) => ({ path: [key, index, spelledIn(item, field)], value }));
    },
  };
}

/** The name that an entry of this kustomization, or of the source's list over it, needs to match just this image. */
function nameFor({ source, image, images }: Entry, file: string | undefined): string {
  const real = file && source.tree.real(file);
  const isHere = (layer: ImageLayer): boolean =>
    layer.kind === 'kustomize-image' || (layer.kind === 'kustomization' && layer.holder.file?.path === real);
  const isOwn = file === kustomizationOf(source.tree, source.folder);
  const existing = image.layers.findLast((layer) => isHere(layer) && (isOwn || layer.kind === 'kustomization'));
  const input = split(
    (isOwn ? image.layers.findLast((layer) => !isHere(layer)) : image.layers[0])?.image ?? image.text,
  );
  const plain = (isOwn ? image.kustomizeName : undefined) ?? input.name;
  const name =
    existing?.kind === 'kustomization' ? nameInEntry(valueOf(existing)) : existing && nameInArgument(existing.text);
  // An entry with the bare name would give every image of that name the same version.
  const shared = images.some((other) => other.kustomizeName === image.kustomizeName && other.text !== image.text);
  return shared && input.tag && (name ?? plain) === plain ? `${plain}:${input.tag}` : (name ?? plain);
}

/** Whether a kustomization that includes this one gives the image its name, so that this one must leave it. */
function isRenamedAbove({ source, image, newName }: Entry, file: string): boolean {
  const isOwn = file === kustomizationOf(source.tree, source.folder);
  return !isOwn && newName === split(image.text).name && newName !== image.kustomizeName;
}

/** The entry with this name; else one for the same repository that matches nothing, as it is spelled another way. */
function indexFor(name: string, names: readonly string[], images: readonly Found[]): number {
  const wanted = tryParseReference(name);
  const isIdle = (other: string): boolean =>
    wanted !== undefined &&
    isImageOf({ image: wanted }, other) &&
    split(other).tag === split(name).tag &&
    !images.some(({ layers, text }) =>
      [text, ...layers.map(({ image }) => image)].some((one) => matches({ name: other }, one)),
    );
  return [names.lastIndexOf(name), names.findIndex(isIdle)].find((index) => index >= 0) ?? names.length;
}

function nameInArgument(text: string): string {
  return text.includes('=') ? text.slice(0, text.indexOf('=')) : split(text).name;
}

function nameInEntry(entry: unknown): string {
  return stringAt(entry, spelledIn(entry, 'name')) ?? '';
}
