import { parseRange } from '../../image/range.js';
import type { Manifest } from '../../manifests/manifest.js';
import { uniqueBy } from '../../system/collections.js';
import {
  aliasInKey,
  annotationOf,
  extraSettings,
  type KnownKeys,
  nameUnder,
  OWN_KEYS,
  pullRequestSettings,
  strayKeys,
} from './extra-annotations.js';
import { type Faults, nearest } from './faults.js';
import { imageRule, type ImageSettings } from './image-entry.js';
import { faultIn, listOf, present, type Setting, settingsFrom } from './settings.js';
import type { ApplicationRule, ApplicationRules } from './types.js';
import { DEFAULT_WRITE_BACK, writeBackFrom } from './write-back.js';

const PREFIX = 'argocd-image-updater.argoproj.io/';
const COMMON = {
  'update-strategy': 'strategy',
  'tag-match': 'filter',
  'allow-tags': 'filter',
  'ignore-tags': 'ignore',
  'force-update': 'force-update',
  'pull-secret': 'pull-secret',
  platforms: 'platforms',
} as const;
const TARGETS = {
  'helm.image-name': 'name',
  'helm.image-tag': 'tag',
  'helm.image-spec': 'spec',
  'kustomize.image-name': 'kustomize',
} as const;
const WRITE_BACK = {
  'write-back-method': 'method',
  'write-back-target': 'target',
  'git-branch': 'branch',
  'git-repository': 'repository',
} as const;
const KEYS: KnownKeys = {
  prefix: PREFIX,
  perImage: Object.keys({ ...COMMON, ...TARGETS }),
  wide: ['image-list', ...Object.keys({ ...COMMON, ...WRITE_BACK })],
};

interface Entry {
  alias?: string;
  image: Setting;
  /** What follows a comma that was meant as part of the range. */
  cutOff?: string;
}

/** Whether it has an image list that is not empty, or a slip for one. */
export function hasImageList({ object }: Manifest): boolean {
  return Object.entries(object.metadata.annotations ?? {}).some(([key, value]) => {
    const name = nameUnder(key, KEYS);
    return name !== undefined && nearest(name, ['image-list']) && value.trim();
  });
}

/** `defaults` is the object whose `lockstep/…` annotations lie beneath the Application's own. */
export async function annotationRules(
  application: Manifest,
  faults: Faults,
  defaults = application,
): Promise<Pick<ApplicationRules, 'rules' | 'writeBack'>> {
  const entries = entriesOf(annotationOf(application, `${PREFIX}image-list`));
  const aliases = entries.flatMap(({ alias }) => alias ?? []);
  const strays = [KEYS, OWN_KEYS].flatMap((known) => strayKeys(application, known, aliases));
  for (const { fault } of strays) faults.add(fault);

  const writeBack = await faults.attempt(() =>
    writeBackFrom({
      ...settingsFrom(WRITE_BACK, (name) => annotationOf(application, PREFIX + name)),
      ...pullRequestSettings(defaults),
      ...pullRequestSettings(application),
    }),
  );
  const rules: ApplicationRule[] = [];
  for (const entry of entries) {
    const rule = await faults.attempt(() => ruleOf(entry, application, defaults, faults));
    if (rule && writeBack && !strays.some(({ stops }) => stops(entry.alias))) rules.push(rule);
  }
  return { rules, writeBack: writeBack ?? DEFAULT_WRITE_BACK };
}

function entriesOf(list: Setting | undefined): Entry[] {
  const entries: Entry[] = [];
  for (const text of listOf(list)) {
    const previous = entries.at(-1);
    if (previous?.image.text.includes(':') && !('fault' in parseRange(text))) {
      previous.cutOff = [previous.cutOff, text].filter(Boolean).join(' ');
      continue;
    }
    // An "=" after a colon belongs to a range such as ">=1.2".
    const [, alias, image = text] = /^([^=:]*)=(.*)$/s.exec(text) ?? [];
    entries.push({
      alias: alias?.trim() || undefined,
      image: { label: 'the image-list entry', text: image.trim(), location: list?.location },
    });
  }
  return uniqueBy(entries, ({ alias, image, cutOff }) => JSON.stringify([alias, image.text, cutOff]));
}

async function ruleOf(
  { alias, image, cutOff }: Entry,
  application: Manifest,
  defaults: Manifest,
  faults: Faults,
): Promise<ApplicationRule> {
  if (cutOff) {
    const reason = 'has a comma in its range, but a comma ends an entry';
    const fix = `Join the comparisons with a space:\n${image.text} ${cutOff}`;
    throw faultIn({ ...image, text: `${image.text},${cutOff}` }, reason, fix);
  }
  const own = (name: string): Setting | undefined =>
    alias === undefined ? undefined : annotationOf(application, `${PREFIX}${aliasInKey(alias)}.${name}`);
  const settings: ImageSettings = {
    ...settingsFrom(COMMON, (name) => annotationOf(application, PREFIX + name)),
    ...settingsFrom(COMMON, own),
    ...extraSettings(defaults, alias),
    ...extraSettings(application, alias),
  };
  const { name, tag, spec, kustomize } = settingsFrom(TARGETS, own);
  return present({
    origin: 'annotation',
    alias,
    ...(await imageRule(image, settings, faults)),
    helm: (name ?? tag ?? spec) && present({ name: name?.text, tag: tag?.text, spec: spec?.text }),
    kustomizeName: kustomize?.text,
  });
}
