import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InputError } from '../system/errors.js';
import { causeIn, type RenderLimits, runRenderer } from './sandbox.js';

export interface HelmOptions extends RenderLimits {
  releaseName?: string;
  namespace?: string;
  kubeVersion?: string;
  apiVersions?: readonly string[];
  /** Paths, weakest first. */
  valuesFiles?: readonly string[];
  /** Each as Helm's flag takes it: `key=value`. */
  set?: readonly string[];
  setString?: readonly string[];
  setFile?: readonly string[];
  skipCrds?: boolean;
  skipTests?: boolean;
  skipSchemaValidation?: boolean;
}

// A release name is a template that can read the environment, and a proxy's URL may hold a password.
const NO_PROXIES = { HTTPS_PROXY: undefined, https_proxy: undefined, HTTP_PROXY: undefined, http_proxy: undefined };

export function isChart(folder: string): boolean {
  return existsSync(join(folder, 'Chart.yaml'));
}

/**
 * What `helm template` prints for a chart's folder or archive. It asks no cluster and loads no plugin.
 * @throws InputError if the render fails; UnavailableError if it passes a limit
 */
export async function helmTemplate(chart: string, options: HelmOptions = {}): Promise<string> {
  const result = await runRenderer('helm', ['template', ...flagsOf(options), '--', resolve(chart)], {
    timeout: options.timeout,
    signal: options.signal,
    env: NO_PROXIES,
  });
  if (result.status !== 0) throw failure(chart, causeIn(result), options);
  return result.stdout.toString();
}

function flagsOf(options: HelmOptions): string[] {
  const valued = {
    'name-template': options.releaseName,
    namespace: options.namespace,
    'kube-version': options.kubeVersion,
    'api-versions': options.apiVersions,
    // Helm reads this flag as a line of CSV.
    values: options.valuesFiles?.map((file) => `"${resolve(file).replaceAll('"', '""')}"`),
    set: options.set,
    'set-string': options.setString,
    'set-file': options.setFile,
  };
  return [
    ...Object.entries(valued).flatMap(([flag, values]) => [values || []].flat().map((value) => `--${flag}=${value}`)),
    ...(options.skipCrds ? [] : ['--include-crds']),
    ...(options.skipTests ? ['--skip-tests'] : []),
    ...(options.skipSchemaValidation ? ['--skip-schema-validation'] : []),
  ];
}

function failure(chart: string, cause: string, { valuesFiles = [] }: HelmOptions): InputError {
  const reason = `helm failed: ${cause}`;
  if (/found in (?:Chart|requirements)\.yaml, but missing in charts/.test(cause)) {
    return new InputError(`${reason}; run "helm dependency build" in the chart`, { file: join(chart, 'Chart.yaml') });
  }
  // A template is named from its chart's name. The line of a YAML fault in one counts in its output, not in the file.
  const [, template, templateLine] =
    /[^\s/("]+\/((?:charts\/[^\s/]+\/)*templates\/[^\s:)"]+)(?::(\d+))?/.exec(cause) ?? [];
  const ownFile = /cannot load (values\.yaml|Chart\.yaml)/.exec(cause)?.[1] ?? template;
  const file = valuesFiles.find((path) => cause.includes(resolve(path))) ?? join(chart, ownFile ?? '');
  const line = template ? templateLine : /yaml: line (\d+)/.exec(cause)?.[1];
  return new InputError(reason, { file, ...(line && { line: Number(line) }) });
}
