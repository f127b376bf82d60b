// Names the process that holds a lock or a folder, so that another can tell when a crash has left it behind.
import { createHash } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf, harmlessly } from './errors.js';

/** Where a process ID means something: containers can share a folder and a host name, but not their processes. */
const SPACE = createHash('sha256')
  .update(`${hostname()}/${harmlessly(() => readlinkSync('/proc/self/ns/pid')) ?? ''}`)
  .digest('hex')
  .slice(0, 8);
/** A container that starts again can get the same process ID in a namespace of the same number. */
const STARTED = Math.round(performance.timeOrigin).toString(36);

/** It can be part of a file's name. */
export const THIS_PROCESS = `${process.pid}.${SPACE}.${STARTED}`;

/** `unknown`: it is in another container or on another machine, or the name is none of ours. */
export function stateOf(owner: string): 'running' | 'ended' | 'unknown' {
  const [pid, space] = owner.split('.');
  if (space !== SPACE || !(Number(pid) > 0)) return 'unknown';
  if (Number(pid) === process.pid) return owner === THIS_PROCESS ? 'running' : 'ended';
  try {
    process.kill(Number(pid), 0);
    return 'running';
  } catch (error) {
    return codeOf(error) === 'EPERM' ? 'running' : 'ended';
  }
}
