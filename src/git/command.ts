import { devNull } from 'node:os';
import { InputError } from '../system/errors.js';
import { run, type RunOptions, type RunResult } from '../system/run.js';
import { redactUrls } from './url.js';

export type Config = readonly (readonly [key: string, value: string])[];

export interface GitOptions extends RunOptions {
  config?: Config;
}

const ALWAYS: Config = [
  // No upkeep in the background: it would outlive our hold on the clone, and Node as process 1 never reaps it.
  ['gc.autoDetach', 'false'],
  ['maintenance.autoDetach', 'false'],
  ['core.fsmonitor', 'false'],
  ['submodule.recurse', 'false'],
  ['log.showSignature', 'false'],
];

/** Git sets these for a hook. They would point our commands at the wrong repository. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY|\w+_PATHSPECS)$/;

/** The user's environment, so that git acts with their configuration and credentials. */
export function userEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !LOCATING.test(name)));
}

/** An environment in which git reads no configuration but the repository's own and ours. */
export function isolatedEnvironment(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^GIT_(?!EXEC_PATH$|SSL_CA)/.test(name));
  return { ...Object.fromEntries(kept), GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: devNull };
}

/** The `git` program with a folder, an environment and settings. Settings travel in the environment, never as arguments. */
export class Git {
  constructor(private readonly options: GitOptions) {}

  /** Adds to the environment and the settings. A variable set to undefined is removed. */
  with(more: GitOptions): Git {
    const { env, config = [] } = this.options;
    return new Git({
      ...this.options,
      ...more,
      env: { ...env, ...more.env },
      config: [...config, ...(more.config ?? [])],
    });
  }

  attempt(args: readonly string[], input?: string): Promise<RunResult> {
    const { config = [], ...options } = this.options;
    const env: NodeJS.ProcessEnv = { ...options.env, LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0' };
    let count = Number(env.GIT_CONFIG_COUNT) || 0;
    for (const [key, value] of [...ALWAYS, ...config]) {
      env[`GIT_CONFIG_KEY_${count}`] = key;
      env[`GIT_CONFIG_VALUE_${count++}`] = value;
    }
    return run('git', args, { ...options, input, env: { ...env, GIT_CONFIG_COUNT: String(count) } });
  }

  async bytes(args: readonly string[], input?: string): Promise<Buffer> {
    const { status, stdout, stderr } = await this.attempt(args, input);
    const command = args.find((arg) => !arg.startsWith('-'));
    if (status !== 0) throw new InputError(`git ${command} failed: ${complaint(stderr)}`);
    return stdout;
  }

  async text(args: readonly string[], input?: string): Promise<string> {
    return (await this.bytes(args, input)).toString().replace(/\n$/, '');
  }

  /** The output of a question that git answers "no" by failing. */
  async optional(args: readonly string[]): Promise<string | undefined> {
    const { status, stdout } = await this.attempt(args);
    return status === 0 ? stdout.toString().replace(/\n$/, '') : undefined;
  }

  commitOf(revision: string): Promise<string | undefined> {
    return this.optional(['rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`]);
  }

  async isAncestor(older: string, newer: string): Promise<boolean> {
    return (await this.optional(['merge-base', '--is-ancestor', older, newer])) !== undefined;
  }
}

/** What git said, on one line, without its advice and without credentials. */
export function complaint(stderr: string): string {
  const lines = stderr
    .split(/[\r\n]+/)
    .filter((line) => !/^(hint:|@@@|Please make sure|and the repository exists|error: failed to push some)/.test(line))
    .map((line) => line.replace(/^(fatal|error|remote): ?/, '').trim());
  return redactUrls(lines.filter(Boolean).join('; ')).slice(0, 1000) || 'it gave no reason';
}
