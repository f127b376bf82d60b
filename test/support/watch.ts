import { mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startLockstep } from './cli.js';
import { scratch, writeFiles } from './files.js';
import { until } from './wait.js';

/** A folder that `swap` updates as the kubelet does a volume. */
export function volume(files) {
  const folder = join(scratch(), 'volume');
  const linked = new Set();
  let version = 0;
  const swap = (contents) => {
    const old = version > 0 && readlinkSync(join(folder, '..data'));
    const dated = `..2026_01_01_${version++}`;
    mkdirSync(join(folder, dated), { recursive: true });
    writeFiles(join(folder, dated), contents);
    symlinkSync(dated, join(folder, '..data_tmp'));
    renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
    for (const name of Object.keys(contents)) {
      if (!linked.has(name)) symlinkSync(`..data/${name}`, join(folder, name));
      linked.add(name);
    }
    if (old) rmSync(join(folder, old), { recursive: true });
  };
  swap(files);
  return { folder, swap, path: (name) => join(folder, name) };
}

/** Ends a started program with the test, and adds `logs` and `prints`, which wait for a text to come `times` times. */
export function observed(running, signal = 'SIGKILL') {
  onTestFinished(() => void running.child.kill(signal));
  const waiter =
    (stream) =>
    (text, times = 1) =>
      until(`${stream} has ${text}`, () => running[stream].split(text).length > times).catch((error) => {
        throw new Error(`${error.message}:\n${running.stdout}\n${running.stderr}`);
      });
  return Object.assign(running, { logs: waiter('stderr'), prints: waiter('stdout') });
}

export function startWatching(args, options) {
  return observed(startLockstep(args, options), 'SIGTERM');
}
