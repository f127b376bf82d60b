// What the reader must know before trusting the rest.
import type { Status } from '../../../findings/status.js';
import { counted, listed } from '../../../system/words.js';
import { isOld } from './content.js';
import { type Child, h, type View } from './dom.js';

function notice(tone: string, title: string, ...text: Child[]): View {
  return h(`p.notice.${tone}`, { 'data-key': title }, h('b', {}, `${title} `), text);
}

/** `fault` is why the last request failed. */
export function notices(status: Status | undefined, fault: string | undefined): Child {
  const age = status && `What you see is from ${new Date(status.time).toLocaleString()}. `;
  const lost = fault && notice('bad', 'Connection lost.', age, fault);
  if (!status) return lost;
  const { role, jobs, paused, dryRun, notReady, undelivered, namespace } = status.controller;
  const old = status.applications?.filter((application) => isOld(application, status)).length ?? 0;
  return [
    lost,
    role === 'standby' && notice('warn', 'This replica is a standby.', whereToLook(status.controller)),
    role === 'server' &&
      notice('plain', 'Nothing to show.', `This replica runs only ${listed(jobs)}, which keeps no state.`),
    notReady.length > 0 &&
      notice('warn', 'This may be out of date.', `The controller is not ready: ${listed(notReady, 3)}`),
    old > 0 &&
      notice(
        'warn',
        'Some data is old.',
        `${counted(old, 'application has', 'applications have')} missed two checks or more.`,
      ),
    paused &&
      notice(
        'warn',
        'Paused.',
        'Nothing is updated or restarted while ',
        h('code', {}, `${namespace}/lockstep-pause`),
        ' is on, or cannot be read.',
      ),
    dryRun && notice('busy', 'Dry run.', 'Nothing is written, restarted or sent.'),
    undelivered.map((text) => notice('warn', 'Not delivered.', text)),
  ];
}

function whereToLook({ leader, namespace }: Status['controller']): Child {
  if (!leader) return 'No replica leads now.';
  return ['The leader has the data: ', h('code', {}, `kubectl port-forward -n ${namespace} pod/${leader} 9091`)];
}

export function replica(status: Status | undefined, fault: string | undefined): Child {
  const { pod, version, role } = status?.controller ?? {};
  const [tone, word] = fault ? ['bad', 'offline'] : status ? ['good', 'live'] : ['plain', 'connecting'];
  return [
    pod && h('span.muted', {}, `${pod} · ${role} · ${version}`),
    h(`span.badge.${tone}`, { 'data-key': 'state' }, word),
  ];
}
