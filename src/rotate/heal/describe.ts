import type { Subject } from '../../findings/types.js';
import { subjectOf } from '../../kube/objects.js';
import { listed } from '../../system/words.js';
import { workloadName } from '../../workloads/workload.js';
import type { RestartMethod } from '../advance.js';
import { valueName } from '../stale/findings.js';
import type { SourceAddress } from '../stale/sources.js';
import type { Member, Plan } from './plan.js';

export interface MemberJson {
  subject: Subject;
  action: Member['action'];
  method?: RestartMethod;
  overlap?: true;
  needs: { subject: Subject; via: string; evidence: string }[];
}

const METHODS: Record<RestartMethod, string> = {
  template: '',
  restartAt: ' by spec.restartAt',
  evict: ' by evicting one pod at a time',
};

export function planJson({ steps }: Plan): { workloads: MemberJson[] }[] {
  return steps.map(({ members }) => ({
    workloads: members.map(({ workload, action, method, overlaps, needs }) => ({
      subject: subjectOf(workload.object),
      action,
      method,
      ...(overlaps && { overlap: true as const }),
      needs: needs.map(({ server, via, evidence }) => ({ subject: subjectOf(server.object), via, evidence })),
    })),
  }));
}

export function planText({ steps, readers, change }: Plan, target: SourceAddress, writing: boolean): string {
  const members = steps.flatMap((step) => step.members);
  const title = valueName(target, change.keys);
  if (members.length === 0 && !writing) {
    return readers.length === 0 ? `Nothing reads ${title}.` : `No reader of ${title} is stale.`;
  }
  const servers = members.filter(({ overlaps }) => overlaps).map(({ workload }) => workloadName(workload));
  const planned = new Set(members.map(({ workload }) => workload));
  const others = readers.filter(({ workload }) => !planned.has(workload)).map(({ workload }) => workloadName(workload));
  return [
    `Plan for ${title}:`,
    ...(servers.length > 0 ? [`  overlap: make ${listed(servers)} accept the new value beside the old`] : []),
    ...(writing ? ['  write the new value'] : []),
    ...steps.flatMap((step, index) => [`  step ${index + 1}`, ...step.members.flatMap(memberLines)]),
    ...(others.length > 0 ? [`  not stale, left alone: ${listed(others, 10)}`] : []),
  ].join('\n');
}

function memberLines(member: Member): string[] {
  const needs = member.needs.map(({ server, evidence }) => `      needs ${workloadName(server)}: ${evidence}`);
  return [`    ${actionText(member)}`, ...needs];
}

function actionText({ workload, action, method = 'template', reason, readings }: Member): string {
  const name = workloadName(workload);
  if (action === 'wait') return `wait until ${name} is ready and its old pods are gone`;
  if (action === 'leave') return `leave ${name}: ${reason}`;
  const stale = readings.filter(({ verdict }) => verdict === 'stale');
  const proven = stale.some(({ basis }) => basis === 'proven');
  return `restart ${name}${METHODS[method]} (${stale.length === 0 ? 'unknown' : `stale, ${proven ? 'proven' : 'estimated'}`})`;
}
