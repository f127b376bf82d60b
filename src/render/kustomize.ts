import { existsSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { InputError } from '../system/errors.js';
import { MissingProgramError, type RunResult } from '../system/run.js';
import { causeIn, type RenderLimits, runRenderer } from './sandbox.js';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export interface KustomizeOptions extends RenderLimits {
  /** `--enable-helm`: lets `helmCharts` run Helm. */
  enableHelm?: boolean;
  /** `--load-restrictor LoadRestrictionsNone`: lets a kustomization read files above its own folder. */
  unrestricted?: boolean;
}

/** The path of a folder's kustomization, if it has one. */
export function kustomizationIn(folder: string): string | undefined {
  return KUSTOMIZATION_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
}

/**
 * What `kustomize build` prints, or `kubectl kustomize` where only that is installed. Plugins stay off.
 * @throws InputError if the render fails; UnavailableError if it passes a limit
 */
export async function kustomizeBuild(folder: string, options: KustomizeOptions = {}): Promise<string> {
  const args = [
    resolve(folder),
    ...(options.enableHelm ? ['--enable-helm'] : []),
    ...(options.unrestricted ? ['--load-restrictor=LoadRestrictionsNone'] : []),
  ];
  const result = await runEither(args, options);
  if (result.status !== 0) throw failure(folder, causeIn(result));
  return result.stdout.toString();
}

async function runEither(args: string[], limits: RenderLimits): Promise<RunResult> {
  for (const [program, verb] of Object.entries({ kustomize: 'build', kubectl: 'kustomize' })) {
    try {
      return await runRenderer(program, [verb, ...args], limits);
    } catch (error) {
      if (!(error instanceof MissingProgramError)) throw error;
    }
  }
  throw new MissingProgramError('kustomize (or kubectl)');
}

function failure(folder: string, cause: string): InputError {
  // Kustomize names each base on the way down to the fault.
  const base = [...cause.matchAll(/(?:accumulation of path|couldn't make target for path) '([^']+)'/g)].at(-1)?.[1];
  const within = base && isAbsolute(base) ? join(folder, relative(resolve(folder), base)) : folder;
  const [, line, name] = /yaml: line (\d+):(?:.* in File: ([^\s']+))?/.exec(cause) ?? [];
  const file = name ? join(within, name) : (kustomizationIn(within) ?? within);
  const ownLine = line && (name || cause.includes('invalid Kustomization'));
  return new InputError(`kustomize failed: ${cause}`, { file, ...(ownLine && { line: Number(line) }) });
}
