// Finds the values that hold a rule's image.
import { helmImageAt, type ValuePaths } from '../../argocd/helm/images.js';
import { formatValuePath, parseValuePath } from '../../argocd/helm/value-path.js';
import type { HelmValues } from '../../argocd/helm/values.js';
import { split } from '../../argocd/kustomize/entries.js';
import type { TracedImage } from '../../argocd/layers.js';
import { tryParseReference } from '../../image/reference.js';
import type { Path } from '../../system/shape.js';
import type { ApplicationRule } from '../rules/types.js';
import { assignHelm } from './helm-assign.js';
import { isImageOf, runs, type Site, TargetFault, type Writing } from './site.js';
import type { Survey } from './survey.js';

type Found = Pick<Site, 'text' | 'winner' | 'layers' | 'applied' | 'named'> & { paths: ValuePaths };

const DEFAULT_TAG = 'image.tag';

/**
 * With `guess`, where the values do not name the image: the keys of the rule, or else `image.tag`. A render has to
 * prove those.
 */
export async function helmSites(
  survey: Survey,
  rule: ApplicationRule,
  writing: Writing,
  guess: boolean,
): Promise<Site[]> {
  const values = survey.values();
  const named = namedImage(survey, rule);
  const traced = survey.trace.images.map((image) => foundFrom(image, false));
  const isOwn = ({ text }: Found): boolean => isImageOf(rule, text) || lacksOnlyHost(rule, text);
  const known = named && isOwn(named) ? [named] : traced.filter(isOwn);
  const found = guess ? await guessed(survey, rule, named) : await inUse(survey, rule, known);
  return found.map(({ paths, ...rest }): Site => {
    const setting = formatValuePath(paths.image ?? paths.tag ?? []);
    const renames = !isImageOf(rule, rest.text);
    const assign: Site['assign'] = (next) => assignHelm({ values, paths, renames, named: rest.named }, writing, next);
    return { ...rest, source: survey.source, id: setting, setting, assign };
  });
}

function foundFrom({ text, winner, layers, applied, valuePaths = {} }: TracedImage, named: boolean): Found {
  return { text, winner, layers, applied, named, paths: valuePaths };
}

/** A template may put a registry before the name, from a value that only it knows. */
function lacksOnlyHost(rule: ApplicationRule, text: string | undefined): boolean {
  return text !== undefined && rule.image.name.endsWith(`/${split(text).name}`);
}

function namedImage(survey: Survey, { helm, image }: ApplicationRule): Found | undefined {
  const values = survey.values();
  const [spec, name, tag] = [helm?.spec, helm?.name, helm?.tag].map((key) => (key ? pathIn(values, key) : undefined));
  if (!spec && !name && !tag) return undefined;
  const tracedAt = (path: Path | undefined, ...parts: (keyof ValuePaths)[]): ValuePaths | undefined =>
    survey.trace.images.find(({ valuePaths }) =>
      parts.some((part) => path && valuePaths?.[part] && formatValuePath(valuePaths[part]) === formatValuePath(path)),
    )?.valuePaths;
  const around = tracedAt(spec ?? name, 'image', 'repository') ?? tracedAt(tag, 'tag');
  const paths: ValuePaths = spec
    ? { image: spec, registry: around?.registry }
    : around && (!tag || around.repository)
      ? { ...around, ...(tag && { tag }) }
      : { repository: name, tag: tag ?? parseValuePath(DEFAULT_TAG) };
  const traced = helmImageAt(values, paths);
  return traced ? foundFrom(traced, true) : { ...tagAlone(values, image.name, paths), named: true };
}

/** A key that holds dots itself, such as `"image.tag": 1`, counts where the values have it. */
function pathIn(values: HelmValues, key: string): Path {
  return values.layersOf([key]).winner ? [key] : parseValuePath(key);
}

/** Where no value names the repository, the template may. */
function tagAlone(values: HelmValues, name: string, paths: ValuePaths): Omit<Found, 'named'> {
  const winner = paths.tag && values.layersOf(paths.tag).winner;
  return { text: winner?.text && !paths.repository ? `${name}:${winner.text}` : undefined, winner, layers: [], paths };
}

/** Of the values that name the image, those whose image the templates print. */
async function inUse(survey: Survey, rule: ApplicationRule, known: Found[]): Promise<Found[]> {
  if (known.length === 0) return [];
  const running = (await survey.running())?.filter((text) => isImageOf(rule, text));
  const exact = known.filter(({ text }) => isImageOf(rule, text));
  if (!running || (running.length === 0 && rule.forceUpdate)) return exact;

  const used = known.flatMap((found) => {
    const { name } = split(found.text ?? '');
    const wanted = tryParseReference(rule.image.name + (found.text ?? '').slice(name.length));
    if (wanted && running.some((text) => runs(text, wanted))) {
      return isImageOf(rule, found.text) ? found : { ...found, text: running.find((text) => runs(text, wanted)) };
    }
    // With no tag in the values, the template chooses one in its own way.
    const setsVersion = found.layers.some(
      ({ kind, part, text }) => text && kind !== 'app-version' && /tag|digest/.test(part),
    );
    return !setsVersion && found.paths.tag && new Set(running).size === 1 ? { ...found, text: running[0] } : [];
  });
  const [first] = exact;
  if (used.length > 0 || !first) return used;
  throw unusedKeys(first, running);
}

function unusedKeys({ paths, text }: Found, running: readonly string[]): TargetFault {
  const key = formatValuePath(paths.image ?? paths.tag ?? []);
  const instead = running[0] ? `prints ${running[0]}` : 'prints no image of that repository';
  return new TargetFault(
    'target-ambiguous',
    `The values give ${text} at ${key}, but the chart ${instead}, so its templates do not use that value as it is.`,
    'Name the value that the templates use, with the annotation ALIAS.helm.image-tag or ALIAS.helm.image-spec.',
  );
}

async function guessed(survey: Survey, rule: ApplicationRule, named: Found | undefined): Promise<Found[]> {
  const running = [...new Set(await survey.running())].filter((text) => isImageOf(rule, text));
  const fallback = {
    ...tagAlone(survey.values(), rule.image.name, { tag: parseValuePath(DEFAULT_TAG) }),
    named: false,
  };
  if (running.length === 1) return [{ ...(named ?? fallback), text: running[0] }];
  return named && running.length === 0 && survey.mayReplace(rule) ? [named] : [];
}
