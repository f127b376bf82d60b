// `run` and `webhook`: the controller's update job, with argocd-image-updater's command lines.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JobFactory } from '../controller/job.js';
import { exitStatus } from '../findings/exit-status.js';
import type { Finding } from '../findings/types.js';
import { connect } from '../kube/client.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { withApplicationFlags } from './application-flags.js';
import { address, period, setting, trueOrFalse } from './controller-options.js';
import { type ControllerFlags, logFormat, logLevel, runController } from './controller-run.js';
import { duration, withClusterFlags } from './options.js';
import { withRegistryFlags } from './registry-flags.js';
import { type PortFlags, portsOf } from './run-ports.js';
import { withStatusFlags } from './status-flags.js';
import { atLeastOne, loadUpdateJob, type UpdateJobFlags, withUpdateJobFlags } from './updater-flags.js';
import { portNumber } from './updater-flags-webhook.js';

interface Flags extends UpdateJobFlags, PortFlags, Omit<ControllerFlags, 'logLevel' | 'logFormat' | 'listen'> {
  loglevel: ControllerFlags['logLevel'];
  logformat: ControllerFlags['logFormat'];
  once?: boolean;
  maxConcurrency?: number;
  applicationNamespace?: string;
  gitCommitMethod: string;
}

/** argocd-image-updater's own, so that the two never work at once while one replaces the other. */
const LEASE = 'c21b75f2.argoproj.io';
const BY_KUBERNETES = 'Applications are always read through Kubernetes';

/** Flags that are accepted and do nothing, with the reason and any variable. */
const WITHOUT_MEANING: [flags: string, reason: string, variable?: string][] = [
  ['--warmup-cache [boolean]', 'the cache fills as it is used, and is kept on disk'],
  ['--enable-http2 [boolean]', 'the ports speak HTTP/1.1'],
  ['--max-concurrent-reconciles <count>', 'ImageUpdaters never wait for each other', 'MAX_CONCURRENT_RECONCILES'],
  ['--max-concurrent-updaters <count>', 'ImageUpdaters never wait for each other', 'MAX_CONCURRENT_UPDATERS'],
  ['--applications-api <kind>', BY_KUBERNETES, 'APPLICATIONS_API'],
  ['--argocd-server-addr <address>', BY_KUBERNETES, 'ARGOCD_SERVER'],
  ['--argocd-grpc-web [boolean]', BY_KUBERNETES, 'ARGOCD_GRPC_WEB'],
  ['--argocd-insecure [boolean]', BY_KUBERNETES, 'ARGOCD_INSECURE'],
  ['--argocd-plaintext [boolean]', BY_KUBERNETES, 'ARGOCD_PLAINTEXT'],
  ['--argocd-auth-token <token>', BY_KUBERNETES, 'ARGOCD_TOKEN'],
  ['--disable-kubernetes [boolean]', BY_KUBERNETES],
];

export function define(command: Command): void {
  const onlyHints = command.name() === 'webhook';
  const interval = (text: string): number => (duration(text) === 0 ? 0 : period(text));
  const addressOrOff = (text: string): PortFlags['metricsBindAddress'] =>
    ['0', ''].includes(text) ? 'off' : address(text);
  withClusterFlags(command)
    .addOption(
      setting('--interval <duration>', 'between polls; 0 polls once', 'IMAGE_UPDATER_INTERVAL', interval, 120_000),
    )
    .option('--once [boolean]', 'check everything once, and end', trueOrFalse)
    .option('--dry-run [boolean]', 'write nothing', trueOrFalse)
    .addOption(setting('--loglevel <level>', 'debug, info, warn or error', 'IMAGE_UPDATER_LOGLEVEL', logLevel, 'info'))
    .addOption(setting('--logformat <format>', 'text or json', 'IMAGE_UPDATER_LOGFORMAT', logFormat, 'text'))
    .option('--leader-election [boolean]', 'work only while holding the Lease', trueOrFalse, !onlyHints)
    .option('--leader-election-namespace <name>', "the Lease's namespace (default: its own)")
    .option('--health-probe-bind-address <address>', 'for /healthz and /readyz, or 0 (default: :8081)', addressOrOff)
    .option('--metrics-bind-address <address>', 'for /metrics, or 0', addressOrOff)
    .option('--metrics-secure [boolean]', 'serve those by HTTPS, to accounts that may get /metrics', trueOrFalse, true)
    .option('--health-port <port>', "version 0's health port, or 0 (default: 8080)", portNumber)
    .option('--metrics-port <port>', "version 0's metrics port, or 0 (default: 8081)", portNumber)
    .option('--application-namespace <name>', "version 0's name for --watch-namespaces")
    .option('--max-concurrency <count>', "version 0's name for --max-concurrent-apps", atLeastOne)
    .addOption(
      setting('--git-commit-method <method>', 'git; api is taken as git', 'GIT_COMMIT_METHOD', commitMethod, 'git'),
    );
  for (const [flags, , variable] of WITHOUT_MEANING) {
    const option = new Option(flags).hideHelp();
    command.addOption(variable ? option.env(variable) : option);
  }
  withUpdateJobFlags(command, onlyHints ? 8080 : undefined);
  withApplicationFlags(command.optionsGroup('Argo CD and rendering:'));
  withRegistryFlags(command.optionsGroup('Registries and signatures:'));
  // Go's flags take `--git-commit-sign-off=true`.
  const signOff = command.options.find(({ long }) => long === '--git-commit-sign-off');
  if (signOff) Object.assign(signOff, { optional: true }).argParser(trueOrFalse);
  withStatusFlags(command).action((flags: Flags) => run(flags, command, onlyHints));
}

async function run(given: Flags, command: Command, onlyHints: boolean): Promise<void> {
  const once = !onlyHints && (given.once || given.interval === 0);
  const flags = await translated(given, command);
  flags.enableWebhook = onlyHints || (flags.enableWebhook && !once);
  if (once) [flags.leaderElection, flags.statusListen] = [false, 'off'];

  const done = new AbortController();
  let found: readonly Finding[] | undefined;
  const whenDone = (findings: readonly Finding[] | Error): void => {
    if (findings instanceof Error) return done.abort(findings);
    found = findings;
    done.abort();
  };
  const update = await loadUpdateJob(flags, { onlyHints, whenDone: once ? whenDone : undefined });
  const { jobs, ...ports } = portsOf(flags, { byDefault: !once && !onlyHints });
  const noticing: JobFactory = (context) => {
    for (const [flag, reason] of noticesOf(command)) context.log.warn('a flag has no effect', { flag, reason });
    return update(context);
  };
  const lease = { leaderElectionId: onlyHints ? 'lockstep-webhook' : LEASE, leaseDuration: 15_000 };
  const logging = { logLevel: flags.loglevel, logFormat: flags.logformat };
  const common = { ...flags, ...lease, ...logging, ...ports, interval: flags.interval || 120_000 };
  await runController(common, () => Promise.resolve({ update: noticing, ...jobs }), done.signal);
  if (!once) return;
  if (!found)
    throw new UnavailableError(
      done.signal.aborted ? (done.signal.reason as Error).message : 'it was stopped before all was checked',
    );
  process.exitCode = exitStatus(found);
}

/** argocd-image-updater's defaults: it works in its own namespace, and commits under its own name. */
async function translated(flags: Flags, command: Command): Promise<Flags> {
  const own = process.env.POD_NAMESPACE || (await connect(flags)).namespace;
  const argocdNamespace =
    (command.getOptionValueSource('argocdNamespace') !== 'default' && flags.argocdNamespace) || own;
  const named =
    flags.applicationNamespace === undefined ? (flags.watchNamespaces ?? []) : [flags.applicationNamespace || '*'];
  if (flags.applicationNamespace && flags.watchNamespaces?.length) {
    throw new InputError('give either --application-namespace or --watch-namespaces, not both');
  }
  return {
    ...flags,
    argocdNamespace,
    watchNamespaces: named.length > 0 ? named : [own, argocdNamespace],
    maxConcurrentApps: flags.maxConcurrency ?? flags.maxConcurrentApps,
    gitCommitUser: flags.gitCommitUser || 'argocd-image-updater',
    gitCommitEmail: flags.gitCommitEmail || 'noreply@argoproj.io',
  };
}

function noticesOf(command: Command): [flag: string, reason: string][] {
  const notices = WITHOUT_MEANING.map(([flags, reason]) => [new Option(flags), reason] as const)
    .filter(([option]) => command.getOptionValue(option.attributeName()))
    .map(([option, reason]): [string, string] => [`--${option.name()}`, reason]);
  if (command.getOptionValue('gitCommitMethod') === 'api') {
    notices.push(['--git-commit-method', 'commits are pushed with git, and signed only with --git-commit-signing-key']);
  }
  return notices;
}

function commitMethod(text: string): string {
  if (['git', 'api'].includes(text)) return text;
  throw new InvalidArgumentError('It must be git or api.');
}
