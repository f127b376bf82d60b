import type { KubeObject } from '../kube/objects.js';
import { stringMapAt } from '../system/shape.js';
import type { CompilePattern, OptIn } from './opt-in-types.js';
import { podTemplates } from './pods.js';

/** Reloader's `--NAME-annotation` flags, each with the key that it renames. */
export const RELOADER_KEYS = {
  configmap: 'configmap.reloader.stakater.com/reload',
  secret: 'secret.reloader.stakater.com/reload',
  auto: 'reloader.stakater.com/auto',
  'configmap-auto': 'configmap.reloader.stakater.com/auto',
  'secret-auto': 'secret.reloader.stakater.com/auto',
  'auto-search': 'reloader.stakater.com/search',
  'search-match': 'reloader.stakater.com/match',
  ignore: 'reloader.stakater.com/ignore',
  'pause-deployment': 'deployment.reloader.stakater.com/pause-period',
  'pause-deployment-time': 'deployment.reloader.stakater.com/paused-at',
};

export interface ReloaderOptions {
  keys: typeof RELOADER_KEYS;
  autoReloadAll: boolean;
}

export const RELOADER_DEFAULTS: ReloaderOptions = { keys: RELOADER_KEYS, autoReloadAll: false };

/** What a workload asks for one kind of source. */
interface Rule {
  kind: string;
  listKey: string;
  entries: string[];
  excluded: string[];
  search: boolean;
  auto: boolean;
  faults: string[];
}

const TRUE = ['1', 't', 'T', 'true', 'True', 'TRUE'];
const FALSE = ['', '0', 'f', 'F', 'false', 'False', 'FALSE'];
const PLAIN_NAME = /^[a-z0-9.-]+$/;

export function reloaderNeedsPatterns(workload: KubeObject, options: ReloaderOptions): boolean {
  return rulesOf(workload, options).some(({ entries }) => entries.some((entry) => !PLAIN_NAME.test(entry)));
}

/** `compile` is needed only if `reloaderNeedsPatterns`. */
export function reloaderOptIn(workload: KubeObject, options: ReloaderOptions, compile?: CompilePattern): OptIn {
  const rules = rulesOf(workload, options).filter(
    ({ entries, search, auto, faults }) => search || auto || entries.length + faults.length > 0,
  );
  const faults = rules.flatMap((rule) => rule.faults);
  const matchers = rules.map((rule) => ({ ...rule, names: nameMatcher(rule, faults, compile) }));
  const home = workload.metadata.namespace;
  const { keys } = options;
  if (rules.length === 0 && stringMapAt(workload.metadata, 'annotations')[keys['pause-deployment']]) {
    faults.push(
      `${keys['pause-deployment']} only delays a restart, and no annotation such as ${keys.auto} asks for one`,
    );
  }
  return {
    faults: [...new Set(faults)],
    named: rules.flatMap(({ kind, entries }) =>
      entries.filter((entry) => PLAIN_NAME.test(entry)).map((name) => ({ kind, namespace: home, name })),
    ),
    hasPatterns: rules.some(({ entries }) => entries.some((entry) => !/^[a-z0-9-]+$/.test(entry))),
    covers({ kind, name, namespace, annotations = {} }, isRead) {
      const rule = matchers.find((candidate) => candidate.kind === kind);
      if (!rule || (namespace && home && namespace !== home)) return undefined;
      if (annotations[keys.ignore] === 'true' || rule.excluded.includes(name)) return undefined;
      if (rule.names(name)) return { tool: 'reloader', whole: true };
      const found = rule.search && annotations[keys['search-match']] === 'true';
      return isRead && (found || rule.auto) ? { tool: 'reloader', whole: false } : undefined;
    },
  };
}

function rulesOf(workload: KubeObject, { keys, autoReloadAll }: ReloaderOptions): Rule[] {
  const own = stringMapAt(workload.metadata, 'annotations');
  const inTemplate = podTemplates(workload)[0]?.annotations ?? {};
  const csi = 'secretproviderclass.reloader.stakater.com';
  const kinds = [
    ['ConfigMap', 'configmaps', keys.configmap, keys['configmap-auto']],
    ['Secret', 'secrets', keys.secret, keys['secret-auto']],
    ['SecretProviderClass', 'secretproviderclasses', `${csi}/reload`, `${csi}/auto`],
  ] as const;
  // A suspended CronJob runs only if its own annotation says so.
  const byDefault = autoReloadAll && !isSuspendedCronJob(workload);
  return kinds.map(([kind, plural, listKey, typedAuto]) => {
    const autoKeys = [keys.auto, typedAuto];
    const from = [listKey, keys['auto-search'], ...autoKeys].some((key) => key in own) ? own : inTemplate;
    const switches = autoKeys.map((key) => from[key] ?? '');
    const search = from[keys['auto-search']] ?? '';
    const malformed = autoKeys.filter((key) => ![...TRUE, ...FALSE].includes(from[key] ?? ''));
    if (search !== 'true' && !FALSE.includes(search)) malformed.push(keys['auto-search']);
    return {
      kind,
      listKey,
      entries: commaList(from[listKey]),
      excluded: commaList(own[`${plural}.exclude.reloader.stakater.com/reload`]),
      search: search === 'true',
      auto: switches.some((value) => TRUE.includes(value)) || (byDefault && switches.join('') === ''),
      faults: malformed.map((key) => `${key} must be "true" or "false", not ${JSON.stringify(from[key])}`),
    };
  });
}

function isSuspendedCronJob({ kind, spec }: KubeObject): boolean {
  return kind === 'CronJob' && stringMapAt(spec).suspend === 'true';
}

function nameMatcher(
  { entries, listKey }: Rule,
  faults: string[],
  compile?: CompilePattern,
): (name: string) => boolean {
  const patterns = entries.flatMap((entry) => {
    // Not grouped, as in Reloader: `a|b` means `^a` or `b$`. A plain name holds only dots, which cannot backtrack.
    const pattern = PLAIN_NAME.test(entry) ? new RegExp(`^${entry}$`) : compile?.(`^${entry}$`);
    if (pattern && !('fault' in pattern)) return [pattern];
    faults.push(`${listKey}: ${JSON.stringify(entry)} is not a pattern: ${pattern?.fault}`);
    return [];
  });
  return (name) => patterns.some((pattern) => pattern.test(name));
}

function commaList(text = ''): string[] {
  return text.split(',').flatMap((item) => item.trim() || []);
}
