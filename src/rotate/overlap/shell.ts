import type { KubeClient } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { exec, type ExecResult } from '../../kube/exec.js';
import type { KubeObject } from '../../kube/objects.js';
import { UnavailableError } from '../../system/errors.js';

/** The server does not accept the new value, or that could not be confirmed. The message holds no value. */
export class OverlapError extends UnavailableError {
  override readonly name = 'OverlapError';
}

export interface ShellOptions {
  /** Milliseconds for one exec. */
  timeout?: number;
  signal?: AbortSignal;
}

/** Runs a script in one container. `args` are public, `input` is not. */
export type Shell = (script: string, args: readonly string[], input?: Buffer) => Promise<ExecResult>;

const ATTEMPTS = 3;

/** Every script is safe to repeat, so one whose end was not seen runs again. */
export function shellIn(client: KubeClient, pod: KubeObject, container: string, options: ShellOptions): Shell {
  const { timeout = 30_000, signal } = options;
  const place = { namespace: pod.metadata.namespace, pod: pod.metadata.name, container, timeout, signal };
  return async (script, args, input) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await exec(client, { ...place, command: ['sh', '-c', script, 'lockstep', ...args], input });
      } catch (error) {
        if (!(error instanceof KubeError) || !error.transient || attempt === ATTEMPTS || signal?.aborted) throw error;
      }
    }
  };
}
