import { split } from '../../argocd/kustomize/entries.js';
import type { OpenSource } from '../../argocd/open-source.js';
import { field } from '../../argocd/settings.js';
import { textOf, type Written } from '../../argocd/written.js';
import type { ImageReference } from '../../image/reference.js';
import type { Assignment } from '../plan/draft.js';
import type { ApplicationRule } from '../rules/types.js';
import { isImageOf, type Site, versionSuffix, type Writing } from './site.js';
import { assignInList, setNamed, wrongTarget } from './source-lists.js';
import type { Survey } from './survey.js';

/** The variables that a rule names for a config management plugin. */
export function pluginSites(survey: Survey, rule: ApplicationRule, writing: Writing): Site[] {
  const { source } = survey;
  const { spec, name, tag } = rule.plugin ?? {};
  const versionKey = spec ?? tag;
  if (!versionKey) return [];
  const winner = variable(source, versionKey);
  const [version, repository] = [winner, variable(source, name)].map((written) => written && textOf(written));
  const written = spec ? version : version && `${repository || rule.image.name}:${version}`;
  const text = written || survey.reported.find((image) => isImageOf(rule, image));
  if (text && !isImageOf(rule, text) && !survey.mayReplace(rule)) return [];

  const assign = (next: ImageReference): Assignment[] => {
    if (writing.method === 'git' && writing.target && writing.target.kind !== 'override')
      throw wrongTarget(source, writing);
    const spelled = text && isImageOf(rule, text) ? split(text).name : rule.image.name;
    const values = new Map([[versionKey, spec ? spelled + versionSuffix(next) : versionSuffix(next).slice(1)]]);
    if (name && !spec) values.set(name, spelled);
    return [...values].map(([key, value]) => assignInList(source, writing, ['plugin', 'env'], setNamed(key, value)));
  };
  return [{ source, id: versionKey, text, winner, layers: [], named: true, setting: versionKey, assign }];
}

function variable({ settings }: OpenSource, name: string | undefined): Written | undefined {
  const entry = settings.items('plugin', 'env').findLast((item) => {
    const written = field(item, 'name');
    return written && textOf(written) === name;
  });
  return field(entry, 'value');
}
