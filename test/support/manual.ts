// The manual's pages, and a way to run their examples as a reader would.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, ROOT, start } from './cli.js';

export const PAGES = readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));

export const readPage = (path) => readFileSync(join(ROOT, path), 'utf8');

/** The one code block of a page that holds this text. */
export function example(page, text) {
  const blocks = [...readPage(`docs/${page}.md`).matchAll(/^ *```\w*\n([^]+?)^ *```$/gm)].map(([, block]) => block);
  const found = blocks.filter((block) => block.includes(text));
  if (found.length !== 1) throw new Error(`docs/${page}.md has ${found.length} examples with ${text}`);
  return found[0];
}

/** The command lines of such a block. */
export function commandsOf(page, text) {
  const lines = example(page, text).replaceAll('\\\n', '').split('\n');
  return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith('#'));
}

/** Starts a command line in a shell that has `lockstep`. With `exec`, signals reach the command. */
export function startLine(line, { exec, ...options } = {}) {
  const script = exec ? line.replace(/^lockstep /, 'exec "$0" "$1" ') : `lockstep() { "$0" "$BIN" "$@"; }\n${line}`;
  return start('bash', ['-o', 'pipefail', '-c', `BIN=$1\n${script}`, process.execPath, BIN], options);
}

export const runLine = (line, options) => startLine(line, options).ended;
