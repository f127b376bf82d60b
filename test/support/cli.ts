import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratch } from './files.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'dist/bin.js');

/** None of the user's credentials, caches, proxies or clusters reach a command under test. */
export function cleanEnv(extra = {}) {
  const { PATH, LOCKSTEP_LAB, KUBECONFIG } = process.env;
  return { PATH, HOME: scratch(), NO_COLOR: '1', ...(LOCKSTEP_LAB && { KUBECONFIG }), ...extra };
}

/** Starts a program. `stdout` and `stderr` grow as it prints; `ended` gives them with its status. */
export function start(program, args, { cwd, env, input = '' } = {}) {
  const child = spawn(program, args, { cwd, env: cleanEnv(env) });
  const running = { child, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (chunk) => (running.stdout += chunk));
  child.stderr.setEncoding('utf8').on('data', (chunk) => (running.stderr += chunk));
  child.stdin.on('error', () => undefined).end(input);
  running.ended = new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (status, signal) => resolve({ status, signal, stdout: running.stdout, stderr: running.stderr }));
  });
  return running;
}

/** Runs a tool that must succeed, and gives its output. */
export async function tool(program, args, options) {
  const { status, stdout, stderr } = await start(program, args, options).ended;
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${status}: ${stderr}`);
  return stdout;
}

export function startLockstep(args, options) {
  return start(process.execPath, [BIN, ...args], options);
}

export function lockstep(args, options) {
  return startLockstep(args, options).ended;
}

/** Runs with `--output json`, and adds the report's fields and `codes`, the code of each finding. */
export async function lockstepJson(args, options) {
  const result = await lockstep([...args, '--output', 'json'], options);
  if (!result.stdout) throw new Error(`lockstep ${args.join(' ')} ended with ${result.status}: ${result.stderr}`);
  const report = JSON.parse(result.stdout);
  return { ...result, ...report, codes: report.findings.map(({ code }) => code) };
}
