import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';

/** A PID may be used again; together with `ticks` it names one process. */
export interface Process {
  pid: number;
  /** When it started, in hundredths of a second since the machine did. */
  ticks: number;
  /** The kernel's name for it, cut to 15 characters. */
  shortName: string;
  group: number;
}

const SHORT_NAME_LENGTH = 15;

/** Undefined if it has ended, even if its parent has yet to collect it. */
export function processAt(pid: number): Process | undefined {
  const stat = procFile(pid, 'stat');
  const end = stat.lastIndexOf(')');
  const fields = stat.slice(end + 2).split(' ');
  if (end < 0 || fields[0] === 'Z' || fields[0] === 'X') return undefined;
  return {
    pid,
    ticks: Number(fields[19]),
    shortName: stat.slice(stat.indexOf('(') + 1, end),
    group: Number(fields[2]),
  };
}

export function isRunning({ pid, ticks }: Process): boolean {
  return processAt(pid)?.ticks === ticks;
}

export function allProcesses(): Process[] {
  return readdirSync('/proc').flatMap((entry) => (/^\d+$/.test(entry) && processAt(Number(entry))) || []);
}

/** By the wall clock, to about a hundredth of a second. */
export function startedAt({ ticks }: Process): number {
  for (let tries = 1; ; tries++) {
    const now = Date.now();
    const uptime = parseFloat(readFileSync('/proc/uptime', 'utf8')) * 1000;
    // A throttled container may be paused between the two clocks.
    if (Date.now() - now < 5 || tries === 10) return now - uptime + ticks * 10;
  }
}

/** The oldest process of that name: a server, not its workers. */
export function processNamed(name: string): Process | undefined {
  return allProcesses()
    .filter((one) => isNamed(one, name) && !isWatcher(one))
    .sort((a, b) => a.ticks - b.ticks || a.pid - b.pid)[0];
}

/** This process, or another like it: with `--process-name node`, two sidecars must not signal each other. */
export function isWatcher({ pid }: Process): boolean {
  return (
    pid === process.pid ||
    /\0(?:watch|file-watcher-watchdog)\0(?:.*\0)?--(?:process-name|pid-file)[=\0]/.test(procFile(pid, 'cmdline'))
  );
}

function isNamed({ pid, shortName }: Process, name: string): boolean {
  const [called = '', ...rest] = procFile(pid, 'cmdline')
    .split('\0')
    .map((word) => basename(word));
  if (called === name) return true;
  // One binary often serves as NAME and, through a link, as NAME-watch.
  if (called.startsWith(`${name}-`)) return false;
  if (basename(procLink(pid, 'exe')).replace(/ \(deleted\)$/, '') === name) return true;
  // Newer versions of Node rename their first thread.
  if (shortName.endsWith('MainThread')) return rest[0] === name;
  // A script has its interpreter's binary. Its short name may be cut, and then an argument has the whole.
  if (shortName !== name.slice(0, SHORT_NAME_LENGTH)) return false;
  return name.length < SHORT_NAME_LENGTH || rest.slice(0, 2).includes(name);
}

/** Empty if the process is gone or hidden. */
export function procLink(pid: number, name: string): string {
  try {
    return readlinkSync(`/proc/${pid}/${name}`);
  } catch {
    return '';
  }
}

function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}
