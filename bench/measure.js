// What the benchmarks share. They run the built command: `npm ci` first.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const BIN = fileURLToPath(new URL('../dist/bin.js', import.meta.url));

const root = mkdtempSync(join(tmpdir(), 'lockstep-bench-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

/** A folder that is removed when the benchmark ends. */
export function temporaryFolder() {
  return mkdtempSync(join(root, 'a'));
}

const usageFolder = temporaryFolder();
let runs = 0;

/** Runs a program under GNU time: its status and output, wall and CPU seconds, and its largest process's peak MB. */
export async function measure(program, args, options = {}) {
  const usage = join(usageFolder, String(runs++));
  const started = performance.now();
  const child = spawn('/usr/bin/time', ['-q', '-o', usage, '-f', '%M %U %S', program, ...args], options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const status = await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
  const seconds = (performance.now() - started) / 1000;
  const [kilobytes, user, system] = readFileSync(usage, 'utf8').trim().split(' ').map(Number);
  return { status, ...output, seconds, cpuSeconds: user + system, megabytes: kilobytes / 1024 };
}

/** A running process's peak (`VmHWM`) or present (`VmRSS`) resident memory, in MB. */
export function megabytesOf(pid, field = 'VmHWM') {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);

/** Draws that the seed decides. */
export function seeded(seed) {
  let count = 0;
  const below = (limit) => createHash('sha256').update(`${seed} ${count++}`).digest().readUInt32BE() % limit;
  const shuffled = (items) =>
    items
      .map((item) => [below(2 ** 31), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return { below, shuffled, oneOf: (items) => items[below(items.length)] };
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Prints a figure. With a limit, a miss makes the benchmark fail. */
export function figure(name, value, unit, limit) {
  const missed = limit !== undefined && !(value <= limit);
  const verdict = limit === undefined ? '' : ` (limit ${limit}${missed ? ': MISSED' : ''})`;
  console.log(`${name}: ${Number(value.toPrecision(3))} ${unit}${verdict}`);
  if (missed) process.exitCode = 1;
}
