import { selects } from '../../kube/selector.js';
import type { Manifest } from '../../manifests/manifest.js';
import { compileGlob } from '../../patterns/glob.js';
import { at, fieldsAt, listAt, type Path, stringAt } from '../../system/shape.js';
import { annotationRules, hasImageList } from './annotations.js';
import { extraSettings, OWN_KEYS, pullRequestSettings, strayKeys } from './extra-annotations.js';
import { type Faults, RuleFault } from './faults.js';
import { imageRule, type ImageSettings } from './image-entry.js';
import { booleanOf, faultIn, present, requireKnownFields, settingAt, settingsFrom } from './settings.js';
import type { ApplicationRule, ApplicationRules, WriteBack } from './types.js';
import { DEFAULT_WRITE_BACK, FORGES, writeBackFrom, type WriteBackSettings } from './write-back.js';

const COMMON = {
  updateStrategy: 'strategy',
  allowTags: 'filter',
  ignoreTags: 'ignore',
  forceUpdate: 'force-update',
  pullSecret: 'pull-secret',
  platforms: 'platforms',
} as const;
const GIT = { repository: 'repository', branch: 'branch', writeBackTarget: 'target' } as const;
const AT_EVERY_LEVEL = ['commonUpdateSettings', 'imagesVerification'];
const SPEC_FIELDS = [...AT_EVERY_LEVEL, 'writeBackConfig', 'applicationRefs', 'namespace'];
const REF_FIELDS = [...AT_EVERY_LEVEL, 'writeBackConfig', 'namePattern', 'labelSelectors', 'useAnnotations', 'images'];
const IMAGE_FIELDS = [...AT_EVERY_LEVEL, 'alias', 'imageName', 'manifestTargets'];

type Selected = Pick<ApplicationRules, 'rules' | 'writeBack'>;

/** The rules that one ImageUpdater gives an Application, or undefined if it does not select it. */
export async function imageUpdaterRules(
  updater: Manifest,
  application: Manifest,
  faults: Faults,
): Promise<Selected | undefined> {
  const ref = bestRef(updater, application, faults);
  if (!ref) return undefined;
  const selected = await faults.attempt(async () => {
    requireKnownFields(updater, ['spec'], SPEC_FIELDS);
    requireKnownFields(updater, ref, REF_FIELDS);
    requireKnownFields(updater, [...ref, 'labelSelectors'], ['matchLabels', 'matchExpressions']);
    if (!booleanOf(settingAt(updater, [...ref, 'useAnnotations'])))
      return listedRules(updater, ref, application, faults);
    const cosignKey = cosignKeyOf(updater, [['spec'], ref]);
    const { rules, writeBack } = await annotationRules(application, faults, updater);
    return { rules: rules.map((rule) => present({ ...rule, cosignKey })), writeBack };
  });
  return selected ?? { rules: [], writeBack: DEFAULT_WRITE_BACK };
}

function sharesNamespace(updater: Manifest, { object: { metadata } }: Manifest): boolean {
  return !metadata.namespace || (updater.object.metadata.namespace ?? metadata.namespace) === metadata.namespace;
}

/** The entries of `applicationRefs` whose pattern and labels fit none of these Applications. */
export function unmatchedRefs(updater: Manifest, applications: readonly Manifest[]): Path[] {
  const near = applications.filter((application) => sharesNamespace(updater, application));
  return listAt(updater.object, 'spec', 'applicationRefs').flatMap((ref, index) => {
    const glob = compileGlob(stringAt(ref, 'namePattern') ?? '');
    const fits = ({ object: { metadata } }: Manifest): boolean =>
      'fault' in glob || (glob.test(metadata.name) && selects(at(ref, 'labelSelectors'), metadata.labels));
    return near.some(fits) ? [] : [['spec', 'applicationRefs', index]];
  });
}

function bestRef(updater: Manifest, application: Manifest, faults: Faults): Path | undefined {
  if (!sharesNamespace(updater, application)) return undefined;
  const { name, labels } = application.object.metadata;
  const matching = listAt(updater.object, 'spec', 'applicationRefs').flatMap((ref, index) => {
    const path = ['spec', 'applicationRefs', index];
    const text = stringAt(ref, 'namePattern') ?? '';
    const glob = text ? compileGlob(text) : { fault: 'it is missing or empty' };
    if ('fault' in glob) {
      const setting = { label: 'namePattern', text, location: updater.locate([...path, 'namePattern']) };
      faults.add(faultIn(setting, `is not a glob: ${glob.fault}`, 'Write a name, or a glob such as "shop-*".'));
      return [];
    }
    if (!glob.test(name) || !selects(at(ref, 'labelSelectors'), labels)) return [];
    if (at(ref, 'useAnnotations') === true && !hasImageList(application)) return [];
    return { path, score: specificity(text, at(ref, 'labelSelectors')) };
  });
  return matching.sort((a, b) => b.score - a.score)[0]?.path;
}

function specificity(pattern: string, selector: unknown): number {
  const literals = pattern.replace(/\[.*?\]|[*?]/g, '').length;
  const terms = Object.keys(fieldsAt(selector, 'matchLabels')).length + listAt(selector, 'matchExpressions').length;
  return (/[*?[\]]/.test(pattern) ? 0 : 1_000_000) + (selector ? 10_000 + 100 * terms : 0) + literals;
}

async function listedRules(updater: Manifest, ref: Path, application: Manifest, faults: Faults): Promise<Selected> {
  const images = listAt(updater.object, ...ref, 'images');
  if (images.length === 0) {
    const fix = 'List its images, or set useAnnotations: true.';
    throw new RuleFault('an entry of applicationRefs has no images', fix, updater.locate(ref));
  }
  const aliasesOf = (list: unknown[]): string[] => list.flatMap((image) => stringAt(image, 'alias') ?? []);
  const everyImage = listAt(updater.object, 'spec', 'applicationRefs').flatMap((other) => listAt(other, 'images'));
  const strays = [updater, application].flatMap((manifest) => strayKeys(manifest, OWN_KEYS, aliasesOf(everyImage)));
  for (const { fault } of strays) faults.add(fault);

  const writeBack = writeBackOf(updater, ref, application);
  const rules: ApplicationRule[] = [];
  for (const index of images.keys()) {
    const rule = await faults.attempt(() => ruleOf(updater, ref, index, application, faults));
    if (rule && !strays.some(({ stops }) => stops(rule.alias))) rules.push(rule);
  }
  return { rules, writeBack };
}

async function ruleOf(
  updater: Manifest,
  ref: Path,
  index: number,
  application: Manifest,
  faults: Faults,
): Promise<ApplicationRule> {
  const path = [...ref, 'images', index];
  const levels = [['spec'], ref, path];
  requireKnownFields(updater, path, IMAGE_FIELDS);
  const entry = settingAt(updater, [...path, 'imageName']);
  if (!entry) throw new RuleFault('an image has no imageName', 'Add its imageName.', updater.locate(path));
  const alias = settingAt(updater, [...path, 'alias'])?.text;

  const settings: ImageSettings = { ...extraSettings(updater, alias), ...extraSettings(application, alias) };
  for (const block of levels.map((level) => [...level, 'commonUpdateSettings'])) {
    requireKnownFields(updater, block, Object.keys(COMMON));
    Object.assign(
      settings,
      settingsFrom(COMMON, (name) => settingAt(updater, [...block, name])),
    );
  }
  return present({
    origin: 'image-updater',
    alias,
    ...(await imageRule(entry, settings, faults)),
    ...targetsOf(updater, [...path, 'manifestTargets']),
    cosignKey: cosignKeyOf(updater, levels),
  });
}

function targetsOf(updater: Manifest, path: Path): Pick<ApplicationRule, 'helm' | 'plugin' | 'kustomizeName'> {
  requireKnownFields(updater, path, ['helm', 'kustomize', 'plugin']);
  const [kind, second] = Object.keys(fieldsAt(updater.object, ...path));
  if (kind === undefined) return {};
  if (second) throw new RuleFault(`manifestTargets has both ${kind} and ${second}`, 'Keep one.', updater.locate(path));
  const fields = kind === 'kustomize' ? ['name'] : ['name', 'tag', 'spec'];
  requireKnownFields(updater, [...path, kind], fields);
  const [name, tag, spec] = fields.map((field) => settingAt(updater, [...path, kind, field])?.text || undefined);
  return kind === 'kustomize' ? { kustomizeName: name } : { [kind]: present({ name, tag, spec }) };
}

function cosignKeyOf(updater: Manifest, levels: Path[]): ApplicationRule['cosignKey'] {
  const blocks = levels.map((level) => [...level, 'imagesVerification']).filter((path) => at(updater.object, ...path));
  for (const block of blocks) requireKnownFields(updater, block, ['enabled', 'cosignKey']);
  const innermost = (field: string): Path | undefined =>
    blocks.map((block) => [...block, field]).findLast((path) => at(updater.object, ...path) !== undefined);
  const [enabled, keyPath = blocks.at(-1)] = [innermost('enabled'), innermost('cosignKey')];
  if (!keyPath || (enabled && booleanOf(settingAt(updater, enabled)) === false)) return undefined;

  const [secretName, key] = ['secretName', 'key'].map((field) => stringAt(updater.object, ...keyPath, field));
  if (secretName && key) return present({ namespace: updater.object.metadata.namespace, secretName, key });
  const fix = 'Add cosignKey with secretName and key, or set enabled: false.';
  throw new RuleFault('imagesVerification is on, but names no key', fix, updater.locate(keyPath));
}

function writeBackOf(updater: Manifest, ref: Path, application: Manifest): WriteBack {
  const [outer, inner] = [['spec'], ref].map((level) => writeBackLevel(updater, [...level, 'writeBackConfig']));
  return writeBackFrom({ ...pullRequestSettings(updater), ...pullRequestSettings(application), ...outer, ...inner });
}

function writeBackLevel(updater: Manifest, path: Path): WriteBackSettings {
  const [git, request] = [
    [...path, 'gitConfig'],
    [...path, 'gitConfig', 'pullRequest'],
  ];
  requireKnownFields(updater, path, ['method', 'gitConfig']);
  requireKnownFields(updater, git, [...Object.keys(GIT), 'pullRequest']);
  requireKnownFields(updater, request, [...FORGES, 'labels']);
  const settings = {
    ...settingsFrom({ method: 'method' }, (name) => settingAt(updater, [...path, name])),
    ...settingsFrom(GIT, (name) => settingAt(updater, [...git, name])),
  };
  if (!at(updater.object, ...request)) return settings;

  const location = updater.locate(request);
  const [text, second] = FORGES.filter((forge) => at(updater.object, ...request, forge) !== undefined);
  if (!text || second) {
    throw new RuleFault('pullRequest must name exactly one forge', 'Write "github: {}" or "gitlab: {}".', location);
  }
  const labels = settingAt(updater, [...request, 'labels']);
  return { ...settings, forge: { label: 'pullRequest', text, location }, labels };
}
