import { type Application, locationOf } from '../../argocd/application.js';
import { formatValuePath } from '../../argocd/helm/value-path.js';
import type { ImageLayer, ImagePart, TracedImage } from '../../argocd/layers.js';
import { normalText, type ObservedSource, type RenderedImage } from '../../argocd/observe.js';
import type { SourceType } from '../../argocd/open-source.js';
import { fateOfSpecEdit, type SpecEditFate } from '../../argocd/sets/spec-edits.js';
import { whereIs } from '../../argocd/written.js';
import type { Location, Subject } from '../../findings/types.js';
import { redactUrls } from '../../git/url.js';
import { groupBy } from '../../system/collections.js';

/** The JSON form of what `explain` says about one Application. */
export interface Explanation {
  subject: Subject;
  location?: Location;
  applicationSet?: { name: string; specEdit: SpecEditFate['reverted']; reason: string };
  sources: ExplainedSource[];
}

export interface ExplainedSource {
  type: SourceType;
  repoURL: string;
  targetRevision: string;
  path?: string;
  chart?: string;
  /** Set if the files were read from this folder, whatever revision the source names. */
  readFrom?: string;
  overrideFiles: string[];
  images: ExplainedImage[];
}

export interface ExplainedImage {
  /** What the real render holds, in normal form. */
  image: string;
  usedBy: (Subject & { indirect?: true })[];
  /** Whether the layers give exactly this image. */
  confirmed: boolean;
  /** Why they do not. */
  note?: string;
  /** Weakest first. */
  layers: ExplainedLayer[];
}

export interface ExplainedLayer {
  kind: ImageLayer['kind'];
  /** The Application's own spec, an override file, or another file. */
  origin: ImageLayer['holder']['kind'];
  part: ImagePart;
  /** The Helm value's path. */
  key?: string;
  value: string;
  location?: Location;
  /** `wins` decides the version; `applies` gives another part; `discarded` stands in a list that is replaced whole. */
  state: 'wins' | 'applies' | 'overridden' | 'discarded';
}

export function explanationOf(application: Application, sources: readonly ObservedSource[]): Explanation {
  const { owner, subject } = application;
  const [first] = sources;
  const edited = first ? [...first.source.source.specPath, ...EDITED_BY_UPDATES[first.source.type]] : ['spec'];
  const fate = fateOfSpecEdit(application, edited);
  return {
    subject,
    location: locationOf(application),
    ...(owner && fate && { applicationSet: { name: owner.name, specEdit: fate.reverted, reason: fate.reason } }),
    sources: sources.map(explainSource),
  };
}

const EDITED_BY_UPDATES: Record<SourceType, string[]> = {
  Helm: ['helm', 'parameters'],
  Kustomize: ['kustomize', 'images'],
  Directory: [],
  Plugin: [],
};

function explainSource(observed: ObservedSource): ExplainedSource {
  const { type, source, settings, tree } = observed.source;
  const explained = observed.images.map((image) => explainImage(image, observed));
  const alike = groupBy(explained, ({ image, layers }) => JSON.stringify([image, layers]));
  return {
    type,
    repoURL: redactUrls(source.repoURL),
    targetRevision: source.targetRevision || 'HEAD',
    path: source.path,
    chart: source.chart,
    ...(tree.options.label === undefined && { readFrom: tree.root }),
    overrideFiles: settings.roots.slice(1).flatMap((root) => whereIs(root)?.file ?? []),
    images: [...alike.values()].map((group) => ({ ...group[0], usedBy: group.flatMap(({ usedBy }) => usedBy) })),
  };
}

function explainImage(rendered: RenderedImage, observed: ObservedSource): ExplainedImage {
  const { text, subject, indirect, traced, confirmed } = rendered;
  return {
    image: normalText(text),
    usedBy: [{ ...subject, ...(indirect && { indirect }) }],
    confirmed,
    ...(!confirmed && { note: noteOn(rendered, observed) }),
    layers: traced?.layers.map((layer) => explainLayer(layer, traced, confirmed)) ?? [],
  };
}

function noteOn({ traced, indirect }: RenderedImage, { source, doubts }: ObservedSource): string {
  if (indirect && source.type !== 'Helm')
    return 'It is passed in an argument or a variable, which no images entry changes.';
  const causes = [
    ...doubts,
    ...(source.type === 'Helm' ? ['a template may spell it out, or build it in its own way'] : []),
  ];
  const fact = traced ? `The layers give ${traced.text}, but the render differs` : 'No layer accounts for it';
  return `${fact}${causes.length > 0 ? `: ${causes.join('; ')}` : ''}.`;
}

function explainLayer(
  layer: ImageLayer,
  { winner, valuePaths, applied }: TracedImage,
  confirmed: boolean,
): ExplainedLayer {
  const { kind, holder, part, text, discardedBy } = layer;
  const path = valuePaths?.[part];
  const inEffect = layer === winner && confirmed ? 'wins' : applied.includes(layer) ? 'applies' : 'overridden';
  return {
    kind,
    origin: holder.kind,
    part,
    ...(path && { key: kind === 'app-version' ? 'appVersion' : formatValuePath(path) }),
    value: text,
    location: whereIs(layer),
    state: discardedBy ? 'discarded' : inEffect,
  };
}
