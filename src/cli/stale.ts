import { type Command, Option } from 'commander';
import { connect } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { NAMESPACES } from '../kube/resources.js';
import { staleFindings, timeText } from '../rotate/stale/findings.js';
import type { Reading } from '../rotate/stale/judge.js';
import { survey } from '../rotate/stale/survey.js';
import { InputError } from '../system/errors.js';
import { counted, printable } from '../system/words.js';
import { type ClusterFlags, type OutputFlags, withClusterFlags, withOutputFlags } from './options.js';
import { finish } from './output.js';

interface Flags extends ClusterFlags, OutputFlags {
  namespace?: string;
  allNamespaces?: boolean;
  controllerNamespace?: string;
}

export function define(command: Command): void {
  command
    .option('-n, --namespace <name>', "the namespace, in place of the context's")
    .addOption(new Option('-A, --all-namespaces', 'every namespace').conflicts('namespace'))
    .option('--controller-namespace <name>', "where the controller's record is, if it may not be searched for");
  withOutputFlags(withClusterFlags(command)).action(run);
}

async function run(flags: Flags): Promise<void> {
  const client = await connect(flags);
  try {
    const namespace = flags.allNamespaces ? undefined : flags.namespace || client.namespace;
    const { readings, faults } = await survey(client, { namespace, controllerNamespace: flags.controllerNamespace });
    if (namespace && readings.length === 0) {
      // A mistyped name would otherwise pass as a healthy namespace.
      const found = await client.get(NAMESPACES, { name: namespace }).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        return true;
      });
      if (!found) throw new InputError(`there is no namespace ${namespace}`);
    }
    for (const fault of faults)
      process.stderr.write(`lockstep: the controller's record was not used: ${printable(fault)}\n`);
    const report = {
      version: 1 as const,
      changes: [],
      findings: staleFindings(readings),
      readings: readings.map(asJson),
    };
    await finish(report, flags, { scope: scopeOf(readings) });
  } finally {
    client.close();
  }
}

function asJson({ subject, pod, source, key, how, verdict, basis, readAt, changedAt }: Reading): unknown {
  const [started, changed] = [readAt, changedAt].map((time) => time && timeText(time));
  return { subject, pod: pod.metadata.name, source, key, how, verdict, basis, started, changed };
}

function scopeOf(readings: readonly Reading[]): string {
  const containers = (some: readonly Reading[]): number =>
    new Set(some.map(({ pod, subject }) => `${subject.namespace}/${pod.metadata.name}/${subject.container}`)).size;
  const [all, unproven] = [containers(readings), containers(readings.filter(({ basis }) => basis !== 'proven'))];
  const basis = unproven === 0 ? 'proven' : unproven === all ? 'estimated' : `${all - unproven} proven`;
  return `${counted(all, 'container')} with a Secret or ConfigMap${all > 0 ? ` (${basis})` : ''}`;
}
