import { spawn } from 'node:child_process';
import { formatDuration } from './duration.js';
import { codeOf, InputError, UnavailableError } from './errors.js';
import { MAX_FILE_BYTES } from './text-file.js';

export interface RunOptions {
  cwd?: string;
  /** The whole environment. Without it the program inherits Lockstep's. */
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  /** Milliseconds; two minutes unless given. */
  timeout?: number;
  maxBytes?: number;
  signal?: AbortSignal;
}

export interface RunResult {
  status: number;
  stdout: Buffer;
  stderr: string;
}

export class MissingProgramError extends InputError {
  constructor(readonly program: string) {
    super(`${program} is not installed, or not on PATH`);
  }
}

const MAX_STDERR_CHARACTERS = 64 * 1024;

/**
 * Runs a program without a shell. Any exit status is a result. A program that outlasts its time, prints too much or is
 * killed is an `UnavailableError`.
 */
export function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const { cwd, env, input, timeout = 120_000, maxBytes = MAX_FILE_BYTES, signal } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    // In a group of its own, its helpers (ssh, git-remote-https) can be ended with it, and it cannot prompt.
    const child = spawn(program, args, { cwd, env, detached: process.platform !== 'win32' });
    const stdout: Buffer[] = [];
    let bytes = 0;
    let stderr = '';

    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    };
    const stop = (why: string): void => {
      finish();
      killGroup(child.pid);
      child.kill('SIGKILL');
      child.stdout.destroy();
      child.stderr.destroy();
      reject(new UnavailableError(`${program} ${why}`));
    };
    const abort = (): void => stop('was cancelled');
    const timer = setTimeout(stop, timeout, `did not end within ${formatDuration(timeout)}`);
    signal?.addEventListener('abort', abort);

    child.stdout.on('data', (chunk: Buffer) => {
      stdout.push(chunk);
      if ((bytes += chunk.length) > maxBytes) stop(`printed more than the limit of ${maxBytes} bytes`);
    });
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      stderr = (stderr + chunk).slice(-MAX_STDERR_CHARACTERS);
    });
    child.on('error', (error) => {
      finish();
      reject(codeOf(error) === 'ENOENT' ? new MissingProgramError(program) : error);
    });
    child.on('close', (status, killedBy) => {
      finish();
      if (status === null) reject(new UnavailableError(`${program} was ended by ${killedBy}`));
      else resolve({ status, stdout: Buffer.concat(stdout), stderr });
    });
    // A program may end without reading its input; its exit status tells whether that mattered.
    child.stdin.on('error', () => undefined).end(input);
  });
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // The group has already ended.
  }
}
