// What a request changes in an Application's source.
import { tmpdir } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { type Application, type ApplicationSource, rendersManifests } from '../argocd/application.js';
import { traceHelm } from '../argocd/helm/images.js';
import { HelmValues } from '../argocd/helm/values.js';
import { split } from '../argocd/kustomize/entries.js';
import type { ImageLayer, TracedImage } from '../argocd/layers.js';
import { type OpenSource, substitute } from '../argocd/open-source.js';
import { Settings } from '../argocd/settings.js';
import { SourceTree } from '../argocd/source-tree.js';
import { valueOf } from '../argocd/written.js';
import { repositoryOf, tryParseReference, writtenHost } from '../image/reference.js';
import { InputError } from '../system/errors.js';
import { at, type Fields, fieldsAt, stringsAt } from '../system/shape.js';

/** An image that the request sets, in whole or in part. */
export interface Typed {
  text: string;
  /** Whether its repository was named before. */
  knownRepository: boolean;
}

/** Stands for what only git or a generator can fill in. */
export const UNFILLED = '{{';

/** The sources whose `helm` or `kustomize` settings are new. Moving a source to another revision types no image. */
export function editsOf(application: Application, old?: Application): Edit[] {
  const settingsOf = ({ fields }: ApplicationSource): unknown[] => [fields.helm, fields.kustomize];
  const earlier = old?.sources ?? [];
  return application.sources.flatMap((source, index) => {
    if (!rendersManifests(source) || !settingsOf(source).some(Boolean)) return [];
    if (earlier.some((other) => isDeepStrictEqual(settingsOf(other), settingsOf(source)))) return [];
    const isSame = (other?: ApplicationSource): boolean =>
      other?.repoURL === source.repoURL && other.path === source.path && other.chart === source.chart;
    const before = [earlier[index], ...earlier].find(isSame) ?? earlier[index];
    return [new Edit(application, source, before?.fields ?? {})];
  });
}

export class Edit {
  /** Never read: it lends the spec's text a revision that is not known. */
  private readonly noFiles = new SourceTree(tmpdir(), { revision: UNFILLED });
  private readonly earlierValues = new Map<SourceTree, HelmValues | undefined>();

  constructor(
    readonly application: Application,
    readonly source: ApplicationSource,
    private readonly before: Fields,
  ) {}

  /** The new entries of `kustomize.images` that give a name and a version. No file can change what they mean. */
  kustomizeImages(): Typed[] {
    const targetOf = (entry: string): string => entry.slice(entry.indexOf('=') + 1);
    const earlier = stringsAt(this.before, 'kustomize', 'images').map(targetOf);
    return stringsAt(this.source.fields, 'kustomize', 'images').flatMap((entry) => {
      const text = substitute(this.inline(this.source.fields, this.noFiles), targetOf(entry));
      if (earlier.includes(targetOf(entry)) || text.includes('*') || text.includes(UNFILLED) || !hasVersion(text))
        return [];
      // The name that an entry matches stands in the manifests already.
      const named = [entry.replace(/=.*/s, ''), ...earlier];
      return [{ text, knownRepository: named.some((other) => isSameRepository(other, text)) }];
    });
  }

  /**
   * The Helm images whose host, name and version all stand in the spec.
   * @throws InputError
   */
  inlineHelmImages(): Typed[] {
    const { images } = traceHelm(new HelmValues(this.inline(this.source.fields, this.noFiles)));
    return images
      .filter(({ text }) => writtenHost(text) !== undefined && hasVersion(text))
      .flatMap((image) => this.typed(image) ?? []);
  }

  /** Undefined if the request has no part in the image. */
  typed(image: TracedImage): Typed | undefined {
    const changed = image.applied.filter((layer) => this.isNew(layer, image));
    if (changed.length === 0 || image.text.includes(UNFILLED)) return undefined;
    const knownRepository = image.valuePaths
      ? changed.every((layer) => ['tag', 'digest'].includes(layer.part) || this.keepsRepository(layer, image))
      : image.layers.some((layer) => !this.isNew(layer, image) && isSameRepository(layer.image, image.text)) ||
        this.kustomizeImages().some((typed) => typed.knownRepository && typed.text === image.text);
    return { text: image.text, knownRepository };
  }

  isNew(layer: ImageLayer, image: TracedImage): boolean {
    if (layer.holder.kind !== 'spec' || layer.path.includes('fileParameters')) return false;
    if (layer.kind === 'kustomize-image') return !this.had(['kustomize', 'images'], valueOf(layer));
    return this.earlierText(layer, image) !== layer.text;
  }

  /** Whether a setting was this value, or was a list that held it. */
  had(path: readonly string[], value: unknown): boolean {
    return [at(this.before, ...path)].flat().some((item) => isDeepStrictEqual(item, value));
  }

  private keepsRepository(layer: ImageLayer, image: TracedImage): boolean {
    return layer.part === 'image' && isSameRepository(this.earlierText(layer, image) ?? '', layer.text);
  }

  private earlierText({ part }: ImageLayer, { source: { tree }, valuePaths }: TracedImage): string | undefined {
    if (!this.earlierValues.has(tree)) this.earlierValues.set(tree, validValues(this.inline(this.before, tree)));
    const path = valuePaths?.[part];
    return path && this.earlierValues.get(tree)?.layersOf(path).winner?.text;
  }

  /** The source with only the values that these fields spell out. */
  private inline(fields: Fields, tree: SourceTree): OpenSource {
    const { values, valuesObject, parameters } = fieldsAt(fields, 'helm');
    const value = { helm: JSON.parse(JSON.stringify({ values, valuesObject, parameters })) as unknown };
    const settings = new Settings([{ holder: { kind: 'spec', value, locate: () => undefined }, path: [] }]);
    const { application, source } = this;
    return { application, source, type: 'Helm', tree, folder: '.', overrideFile: '', settings, refs: new Map() };
  }
}

function validValues(source: OpenSource): HelmValues | undefined {
  try {
    return new HelmValues(source);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function hasVersion(text: string): boolean {
  const { tag, digest } = split(text);
  return tag !== '' || digest !== '';
}

function isSameRepository(one: string, other: string): boolean {
  const [a, b] = [one, other].map((text) => tryParseReference(split(text).name));
  return a !== undefined && b !== undefined && repositoryOf(a) === repositoryOf(b);
}
