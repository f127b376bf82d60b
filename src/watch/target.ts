import { statSync } from 'node:fs';
import { messageOf } from '../system/errors.js';
import { readTextFile } from '../system/text-file.js';
import { isRunning, isWatcher, type Process, processAt, processNamed, procLink, startedAt } from './processes.js';
import { resolveIn } from './resolve.js';
import { ownView, type View } from './watcher.js';

export interface TargetChoice {
  processName?: string;
  pidFile?: string;
}

const COARSEST_FILE_TIME = 1000;
const SHARE = 'in a pod, set shareProcessNamespace: true';

/** The process to signal, or why there is none. A PID file wins over a name. */
export function findTarget({ processName, pidFile }: TargetChoice): Process | string {
  const byFile = pidFile === undefined ? undefined : processInFile(pidFile);
  if (typeof byFile === 'object') return byFile;
  const byName = processName === undefined ? undefined : processNamed(processName);
  return byName ?? byFile ?? `no process is named ${processName}; ${SHARE}`;
}

export function processInFile(file: string): Process | string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) return `there is no file ${file}; in a pod, mount its volume in both containers`;
    const line =
      readTextFile(file)
        .text.split(/[\r\n]/, 1)[0]
        ?.trim() ?? '';
    if (!/^[1-9]\d{0,8}$/.test(line)) return `the first line of ${file} is not a PID`;
    const found = processAt(Number(line));
    if (!found) return `process ${line} of ${file} is not running; ${SHARE}`;
    if (isWatcher(found)) return `process ${line} of ${file} is the watcher; ${SHARE}`;
    const reused = startedAt(found) > stats.mtimeMs + COARSEST_FILE_TIME;
    return reused ? `process ${line} started after ${file} was written, so it is another process` : found;
  } catch (error) {
    return messageOf(error);
  }
}

/** The paths as the target sees them, but for those that only this container has. Undefined if that is forbidden. */
export function viewOf(target: Process, paths: readonly string[]): View | undefined {
  const { pid } = target;
  const open = (): boolean => procLink(pid, 'root') !== '' && isRunning(target);
  if (!open()) return undefined;
  if (['ns/mnt', 'root'].every((link) => procLink(pid, link) === procLink(process.pid, link))) return ownView(paths);
  const root = `/proc/${pid}/root`;
  const places = paths.map((path) => ({ path, root: !exists(root, path) && exists('', path) ? '' : root }));
  return { places, visible: open };
}

export function exists(root: string, path: string): boolean {
  try {
    return resolveIn(root, path, () => undefined) !== undefined;
  } catch {
    // What cannot be read is there, and the watcher reports it.
    return true;
  }
}
