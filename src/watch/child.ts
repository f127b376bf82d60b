import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { codeOf, InputError, messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { within } from './lifetime.js';
import { allProcesses } from './processes.js';

/** As a shell reports a death by signal. */
export function statusFor(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** One run of the wrapped command. */
export class Child {
  /** Aborted when the command has ended. */
  readonly ended: AbortSignal;
  readonly status: Promise<number>;
  private readonly child: ChildProcess;
  // A group of its own lets a restart reach what a shell script started, but would cost the command its terminal.
  private readonly grouped = process.platform === 'linux' && !isatty(0);

  constructor(
    [program = '', ...args]: readonly string[],
    private readonly log: Log,
  ) {
    const ended = new AbortController();
    this.ended = ended.signal;
    this.child = spawn(program, args, { stdio: 'inherit', detached: this.grouped });
    this.status = once(this.child, 'exit')
      .then(
        ([code, signal]) => (code as number | null) ?? statusFor(signal as NodeJS.Signals),
        (error: unknown) => {
          const causes: Record<string, string> = { ENOENT: 'no such program', EACCES: 'no permission to run it' };
          throw new InputError(`cannot run ${program}: ${causes[codeOf(error) ?? ''] ?? messageOf(error)}`);
        },
      )
      .finally(() => ended.abort());
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  send(signal: NodeJS.Signals): void {
    if (this.pid && this.child.kill(signal)) this.log.info('signal sent', { signal, pid: this.pid });
  }

  /** SIGTERM to the command, then to what it leaves behind; SIGKILL to all that outlast the grace period. */
  async stop(gracePeriod: number): Promise<void> {
    const deadline = performance.now() + gracePeriod;
    this.send('SIGTERM');
    const killer = setTimeout(() => this.send('SIGKILL'), gracePeriod);
    await this.status.finally(() => clearTimeout(killer));
    if (!this.sendToGroup('SIGTERM')) return;
    if (!(await within(deadline - performance.now(), () => !this.hasGroup()))) this.sendToGroup('SIGKILL');
    await within(gracePeriod, () => !this.hasGroup());
  }

  /** Whether anything was left to receive it. */
  sendToGroup(signal: NodeJS.Signals): boolean {
    try {
      return this.grouped && this.pid !== undefined && process.kill(-this.pid, signal);
    } catch {
      return false;
    }
  }

  private hasGroup(): boolean {
    return allProcesses().some(({ group }) => group === this.pid);
  }
}
