import type { Command } from 'commander';
import { connect } from '../kube/client.js';
import { planJson, planText } from '../rotate/heal/describe.js';
import type { Plan } from '../rotate/heal/plan.js';
import { rotate } from '../rotate/heal/rotate.js';
import { valueIn } from '../rotate/heal/write.js';
import { InputError } from '../system/errors.js';
import { counted, printable } from '../system/words.js';
import type { Source } from '../workloads/reads.js';
import {
  type ClusterFlags,
  duration,
  type OutputFlags,
  wholeNumber,
  withClusterFlags,
  withOutputFlags,
} from './options.js';
import { finish } from './output.js';

interface Flags extends ClusterFlags, OutputFlags {
  namespace?: string;
  controllerNamespace?: string;
  dryRun?: boolean;
  fromStdin?: string;
  includeUnknown?: boolean;
  skipBundleCheck?: boolean;
  timeout?: number;
  parallel: number;
}

const MAX_VALUE_BYTES = 1024 * 1024;

export function define(command: Command): void {
  command
    .argument('<source>', 'secret/NAME or configmap/NAME')
    .option('-n, --namespace <name>', "the namespace, in place of the context's")
    .option('--dry-run', 'print the plan, and change nothing')
    .option('--from-stdin <key>', 'set this key from standard input, once the servers with an overlap accept it')
    .option('--include-unknown', 'restart readers too when it is not known which value they run on')
    .option('--skip-bundle-check', 'go on even if a changed PEM value is empty, unparsable or expired')
    .option('--timeout <duration>', 'how long a workload may take to come back (default: 10m)', duration)
    .option('--parallel <count>', 'workloads of one step that restart at a time', wholeNumber, 10)
    .option('--controller-namespace <name>', "where the controller's record is, if it may not be searched for");
  withOutputFlags(withClusterFlags(command)).action(run);
}

async function run(argument: string, flags: Flags): Promise<void> {
  const {
    fromStdin: key,
    dryRun,
    includeUnknown,
    skipBundleCheck,
    controllerNamespace,
    timeout = 600_000,
    parallel,
  } = flags;
  const source = parseSource(argument);
  if (parallel < 1) throw new InputError('--parallel must be at least 1');
  const newValue = key === undefined ? undefined : { key, value: await readValue() };
  const client = await connect(flags);
  try {
    const target = { kind: source.kind, namespace: flags.namespace || client.namespace, name: source.name };
    const say = (line: string): void => void process.stderr.write(`${printable(line)}\n`);
    let text = '';
    const announce = (plan: Plan, writing: boolean): void => {
      text = printable(planText(plan, target, writing));
      if (flags.output === 'text') process.stdout.write(`${text}\n\n`);
      else if (!dryRun) say(text);
    };
    const limits = { timeout, parallel };
    const { plan, restarted, findings } = await rotate(client, {
      target,
      controllerNamespace,
      dryRun,
      includeUnknown,
      skipBundleCheck,
      newValue,
      limits,
      announce,
      say,
    });
    const report = { version: 1 as const, changes: [], findings, steps: plan ? planJson(plan) : [], restarted };
    const scope = dryRun ? 'Dry run' : `${counted(restarted.length, 'workload')} restarted`;
    await finish(report, flags, { scope, markdown: () => text.replace(/^/gm, '    ') });
  } finally {
    client.close();
  }
}

function parseSource(argument: string): Source {
  const [, kind, name] = /^(secrets?|configmaps?|cm)\/([a-z0-9][a-z0-9.-]*)$/i.exec(argument) ?? [];
  if (!kind || !name) throw new InputError(`${JSON.stringify(argument)} is neither secret/NAME nor configmap/NAME`);
  return { kind: /^s/i.test(kind) ? 'Secret' : 'ConfigMap', name };
}

async function readValue(): Promise<Buffer> {
  if (process.stdin.isTTY)
    throw new InputError('--from-stdin needs a pipe or a file, since a terminal would show the value');
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MAX_VALUE_BYTES)
      throw new InputError('standard input has more than the 1 MiB that a value may have');
    chunks.push(chunk);
  }
  return valueIn(Buffer.concat(chunks));
}
