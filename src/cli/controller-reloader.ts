import { type Command, Option } from 'commander';
import type { Alerts, Settings } from '../rotate/controller/settings.js';
import { InputError } from '../system/errors.js';
import { RELOADER_KEYS } from '../workloads/opt-in-reloader.js';
import { someOf, trueOrFalse } from './controller-options.js';
import { commaList } from './options.js';

export interface ReloaderFlags {
  namespaces?: string[];
  namespacesToIgnore?: string[];
  namespaceSelector?: string[];
  resourceLabelSelector?: string[];
  resourcesToIgnore?: string[];
  ignoredWorkloadTypes?: string[];
  isArgoRollouts?: boolean;
  enableCsiIntegration?: boolean;
  autoReloadAll?: boolean;
  reloadOnCreate?: boolean;
  reloadOnDelete?: boolean;
  reloadStrategy: Settings['reloader']['strategy'];
  webhookUrl?: string;
  [renamed: `${string}Annotation`]: string | undefined;
}

const SWITCHES = {
  'auto-reload-all': 'treat workloads without the annotation as if auto were "true"',
  'reload-on-create': "restart workloads with Reloader's annotations when a source appears",
  'reload-on-delete': "restart workloads with Reloader's annotations when an optional source is deleted",
  'is-Argo-Rollouts': 'restart Argo Rollouts (default: if the cluster has them)',
  'enable-csi-integration': 'follow the versions that the Secrets Store CSI driver mounts',
  'enable-ha': 'no effect: leader election is on by default',
  'sync-after-restart': 'no effect: missed changes are always caught up',
  'enable-pprof': 'no effect',
};

export function withReloaderFlags(command: Command): Command {
  const strategy = new Option('--reload-strategy <name>', "what a restart writes for Reloader's annotations");
  command
    .optionsGroup("Reloader's flags:")
    .option('--namespaces <names>', 'the namespaces to watch (default: KUBERNETES_NAMESPACE, else all)', commaList)
    .option('--namespaces-to-ignore <names>', 'namespaces to leave alone, when watching all', commaList)
    .option('--namespace-selector <labels>', 'the labels of the namespaces to watch, when watching all', commaList)
    .option('--resource-label-selector <labels>', 'the labels of the Secrets and ConfigMaps to watch', commaList)
    .option('--resources-to-ignore <kind>', 'configmaps or secrets', someOf('configmaps', 'secrets'))
    .option('--ignored-workload-types <kinds>', 'jobs, cronjobs or both', someOf('jobs', 'cronjobs'))
    .addOption(strategy.choices(['env-vars', 'annotations']).default('env-vars'))
    .option('--webhook-url <url>', 'post to this at each change, and restart nothing')
    .addOption(new Option('--pprof-addr <address>').hideHelp());
  for (const [name, description] of Object.entries(SWITCHES)) {
    command.option(`--${name} [boolean]`, description, trueOrFalse);
  }
  for (const [name, key] of Object.entries(RELOADER_KEYS)) {
    command.option(`--${name}-annotation <key>`, `in place of ${key}`);
  }
  return command;
}

export function reloaderSettings(
  flags: ReloaderFlags,
  env: NodeJS.ProcessEnv,
): Pick<Settings, 'scope' | 'reloader' | 'alerts' | 'webhookUrl' | 'countByNamespace'> {
  const renamed = Object.entries(RELOADER_KEYS).map(([name, key]) => {
    const camel = name.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
    return [name, flags[`${camel}Annotation`] || key];
  });
  return {
    scope: scopeOf(flags, env),
    reloader: {
      keys: Object.fromEntries(renamed) as typeof RELOADER_KEYS,
      autoReloadAll: flags.autoReloadAll ?? false,
      onCreate: flags.reloadOnCreate ?? false,
      onDelete: flags.reloadOnDelete ?? false,
      strategy: flags.reloadStrategy,
    },
    alerts: alertsIn(env),
    webhookUrl: flags.webhookUrl ? webAddress('--webhook-url', flags.webhookUrl) : undefined,
    countByNamespace: env.METRICS_COUNT_BY_NAMESPACE === 'enabled',
  };
}

function scopeOf(flags: ReloaderFlags, env: NodeJS.ProcessEnv): Settings['scope'] {
  const namespaces = flags.namespaces?.length ? flags.namespaces : commaList(env.KUBERNETES_NAMESPACE ?? '');
  const all = namespaces.length === 0;
  return {
    namespaces: all ? undefined : [...new Set(namespaces)],
    ignoredNamespaces: (all && flags.namespacesToIgnore) || [],
    namespaceSelector: all ? selectorOf(flags.namespaceSelector) : undefined,
    sourceSelector: selectorOf(flags.resourceLabelSelector),
    ignoredKinds: [
      ...(flags.resourcesToIgnore ?? []),
      ...(flags.ignoredWorkloadTypes ?? []),
      ...(flags.isArgoRollouts === false ? ['rollouts'] : []),
    ],
    csi: flags.enableCsiIntegration ?? false,
  };
}

/** A label selector, in which `key:value`, `key:*` and `key=*` are older forms. */
function selectorOf(terms: string[] = []): string | undefined {
  return terms.map((term) => term.replace(':', '=').replace(/=\*$/, '')).join(',') || undefined;
}

function alertsIn(env: NodeJS.ProcessEnv): Alerts | undefined {
  if (env.ALERT_ON_RELOAD !== 'true') return undefined;
  return {
    url: webAddress('ALERT_WEBHOOK_URL', env.ALERT_WEBHOOK_URL?.trim() ?? ''),
    sink: env.ALERT_SINK?.trim().toLowerCase() ?? '',
    proxy: env.ALERT_WEBHOOK_PROXY?.trim() || undefined,
    prefix: env.ALERT_ADDITIONAL_INFO?.trim() || undefined,
  };
}

// The message leaves out the address, whose path is often a credential.
function webAddress(setting: string, text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InputError(`${setting} must be an http or https URL`);
}
