// An override file that an updater keeps current also hides what people write in the Application. Without this, a
// mistyped tag there would be reported as "up to date".
import { hiddenSettings } from '../../argocd/hidden.js';
import type { ImageLayer } from '../../argocd/layers.js';
import { whereIs, type Written } from '../../argocd/written.js';
import { locationName } from '../../findings/names.js';
import type { Finding } from '../../findings/types.js';
import { formatReference, tryParseReference } from '../../image/reference.js';
import { compareVersions, parseVersion } from '../../image/version.js';
import { listed } from '../../system/words.js';
import { currentOf, isImageOf, type Site } from '../targets/site.js';
import type { Claim } from '../targets/sites.js';
import type { Survey } from '../targets/survey.js';
import type { Access } from './access.js';
import { about } from './job.js';
import type { Opened } from './opened.js';

export async function hiddenValues(opened: Opened, claims: readonly Claim[], access: Access): Promise<Finding[]> {
  const ofTags = claims.flatMap((claim) =>
    claim.site.layers.map((layer) => hiddenTag(layer, claim, opened.application.namespace, access)),
  );
  return [...(await Promise.all(ofTags)).flat(), ...opened.surveys.flatMap(hiddenParameters)];
}

/** A tag that an updater has moved on from is no fault. One that is newer, or does not exist, was meant to count. */
async function hiddenTag(
  layer: ImageLayer,
  { rule, site }: Claim,
  namespace: string,
  access: Access,
): Promise<Finding[]> {
  const hider = layer.discardedBy ?? (site.winner?.holder.kind === 'override' ? site.winner : undefined);
  const inSpec = layer.holder.kind === 'spec';
  if (!hider || !setsTag(layer) || !(inSpec || isTypedInFile(layer, site))) return [];
  const [image, current] = [tryParseReference(layer.image), currentOf(rule, site).tag];
  if (!image?.tag || image.tag === current || !isImageOf(rule, layer.image)) return [];

  const [typed, running] = [parseVersion(image.tag), parseVersion(current ?? '')];
  const order = typed && running && compareVersions(typed, running);
  if (!inSpec && order !== undefined && order <= 0) return [];
  const missing = await access.lacksTag(rule, namespace, image.tag);
  const where = { ...about({ ...rule, location: whereIs(layer) }), image: formatReference(image) };
  // Registries delete old tags, so an older one that is missing may once have been right.
  // A file may also hold a placeholder, or be shared with an Application that is further on.
  const isCertain = inSpec ? order === undefined || order >= 0 : missing && order !== undefined;
  const severity = isCertain ? 'error' : 'warning';
  const shadowed: Finding = {
    code: 'override-shadowed',
    severity,
    message: `The ${inSpec ? 'Application' : 'file'} sets the tag ${image.tag}, but ${nameOf(hider)} hides that, so ${site.text} runs.`,
    fix: `Remove the value from the ${inSpec ? 'Application' : 'file'}, or set it in the override file.`,
    ...where,
  };
  if (!missing) return order !== undefined && order > 0 ? [shadowed] : [];
  const message = `The registry has no tag ${image.tag}. It would fail to pull once the override file is gone.`;
  return [shadowed, { code: 'image-missing', severity, message, fix: 'Correct the tag, or remove it.', ...where }];
}

function setsTag({ part }: ImageLayer): boolean {
  return part === 'image' || part === 'tag';
}

/** The values file or kustomization that would decide without the override file. Manifests and charts hold defaults. */
function isTypedInFile(layer: ImageLayer, { layers }: Site): boolean {
  const strongest = layers.findLast((other) => setsTag(other) && other.holder.kind !== 'override');
  return layer === strongest && (layer.kind === 'values-file' || layer.kind === 'kustomization');
}

function hiddenParameters({ source, trace }: Survey): Finding[] {
  const hidden = hiddenSettings({ source, images: trace.images.map((traced) => ({ traced })) });
  const parameters = hidden.filter(({ list, written }) => list === 'helm.parameters' && written.holder.kind === 'spec');
  const [first] = parameters;
  if (!first) return [];
  const names = listed(
    parameters.map(({ name }) => name),
    5,
  );
  return [
    {
      code: 'override-shadowed',
      severity: 'warning',
      message: `The parameters in ${nameOf(first.by)} replace the Application's own, which hides ${names}.`,
      fix: 'Copy them to the override file, or move them to helm.valuesObject, which it does not replace.',
      ...about({ subject: source.application.subject, location: whereIs(first.written) }),
    },
  ];
}

export function nameOf(written: Written): string {
  const location = whereIs(written);
  return location ? locationName(location) : "the Application's spec";
}
