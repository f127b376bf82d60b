// Commit messages and branch names, with the template fields of argocd-image-updater and of Flux.
import { createHash } from 'node:crypto';
import { formatReference, withVersion } from '../../image/reference.js';
import type { Template } from '../../patterns/go-template.js';
import type { RegistryClient } from '../../registry/client.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import { listed } from '../../system/words.js';
import type { Slot, Update } from '../observe/job.js';
import type { Automation } from '../rules/types.js';

const MAX_BRANCH_LENGTH = 255;

export async function compile(text: string, name: string): Promise<Template> {
  return (await import('../../patterns/go-template.js')).compileTemplate(text, { name });
}

/** As in argocd-image-updater, a digest stands in for the tag. */
function versionsOf({ slot: { current }, next }: Update): { OldTag: string; NewTag: string } {
  return { OldTag: current.digest ?? current.tag ?? '', NewTag: next.digest ?? next.tag ?? '' };
}

function distinct(updates: readonly Update[]): Update[] {
  return uniqueBy(updates, (update) => JSON.stringify([formatReference(update.next), versionsOf(update)]));
}

/** What the built-in message needs of an update. */
type Described = Pick<Update, 'next'> & { slot: Pick<Slot, 'current'> & { job: { name: string } } };

function namesOf(updates: readonly Described[]): string[] {
  return [...new Set(updates.map(({ slot }) => slot.job.name))];
}

/** One commit holds many Applications, so `.AppName` may be a list of names. */
export async function commitMessage(
  updates: readonly Update[],
  template: string | undefined,
  registry: RegistryClient,
): Promise<string> {
  const automation = updates[0]?.slot.route.automation;
  if (automation?.messageTemplate) return fluxMessage(updates, automation, automation.messageTemplate);
  if (template === undefined) return defaultMessage(updates);

  const { stringMap } = await import('../../patterns/go-template.js');
  const changes = distinct(updates).map(async (update) => {
    const answer = template.includes('Labels') ? await registry.build(update.next) : undefined;
    const labels = answer?.status === 'found' ? answer.builds[0]?.labels : undefined;
    return { Image: update.next.path, ...versionsOf(update), Labels: stringMap(labels ?? {}) };
  });
  const data = { AppName: listed(namesOf(updates), 3), AppChanges: await Promise.all(changes) };
  return (await compile(template, 'the commit template')).render(data);
}

export function defaultMessage(updates: readonly Described[]): string {
  const names = namesOf(updates);
  const lines = updates.map(({ slot, next }) => {
    const { tag, digest } = slot.current;
    const old = [tag, digest].filter(Boolean).join('@');
    return `${names.length > 1 ? `${slot.job.name}: ` : ''}${formatReference(next)}${old && ` (was ${old})`}`;
  });
  return `build: automatic update of ${listed(names, 3)}\n\n${[...new Set(lines)].map((line) => `- ${line}`).join('\n')}`;
}

async function fluxMessage(updates: readonly Update[], automation: Automation, template: string): Promise<string> {
  const changeOf = ({ slot: { rule, current, text }, next }: Update): Record<string, string> => ({
    OldValue: text ?? formatReference(withVersion(rule.image, current)),
    NewValue: formatReference(next),
    Setter: rule.alias ?? '',
  });
  const byObject = (some: readonly Update[]): Record<string, unknown> => {
    const groups = groupBy(some, ({ slot: { rule } }) => `${rule.subject?.kind ?? ''}/${rule.subject?.name ?? ''}`);
    return Object.fromEntries([...groups].map(([name, group]) => [name, group.map(changeOf)]));
  };
  const byFile = [...groupBy(updates, ({ slot }) => slot.job.name)].map(
    ([file, some]) => [file, byObject(some)] as const,
  );
  return (await compile(template, `the messageTemplate of ${automation.subject.name}`)).render({
    AutomationObject: `${automation.subject.namespace ?? ''}/${automation.subject.name}`,
    Changed: {
      Changes: distinct(updates).map(changeOf),
      Objects: byObject(updates),
      FileChanges: Object.fromEntries(byFile),
    },
    Values: automation.messageValues ?? {},
  });
}

export async function branchName(template: string, updates: readonly Update[]): Promise<string> {
  if (!template.includes('{{')) return template;
  const Images = distinct(updates).map((update) => ({
    Name: update.next.path,
    Alias: update.slot.rule.alias ?? '',
    ...versionsOf(update),
  }));
  const SHA256 = sha256(Images.map(({ Name, OldTag, NewTag }) => `${Name}-${OldTag}-${NewTag},`).join(''));
  return (await compile(template, 'the branch template')).render({ Images, SHA256 }).slice(0, MAX_BRANCH_LENGTH);
}

/**
 * It stays the same until the base branch has other versions. So a newer tag refreshes the open pull request, and a
 * branch that was merged by a squash is never used again.
 */
export function proposalBranch(name: string, base: string, slots: readonly Slot[]): string {
  const versions = [...new Set(slots.map(({ job, text }) => `${job.name} ${text}`))].sort();
  return `lockstep/${name}-${sha256([base, ...versions].join('\n')).slice(0, 8)}`;
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
