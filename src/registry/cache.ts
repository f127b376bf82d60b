import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { harmlessly } from '../system/errors.js';
import { digestOf } from './manifest.js';

const FORMAT = 'registry-v1';
const ENTRY_NAME = /^[0-9a-f]{64}(\.[0-9a-f-]{36})?$/;
const MAX_IN_MEMORY = 20_000;
const DAY = 86_400_000;
const KEPT_UNUSED = 30 * DAY;

/**
 * Values that outlive a run: one file each, a checksum line and then JSON. It only saves requests, so an entry that is
 * damaged counts as absent, and a folder that cannot be written leaves the values in memory.
 */
export class Cache {
  private readonly memory = new Map<string, unknown>();
  private readonly folder?: string;
  private sweptAt = 0;

  constructor(root?: string) {
    this.folder = root && join(root, FORMAT);
  }

  get<Value>(key: string): Value | undefined {
    const value = this.memory.get(key) ?? this.read(key);
    if (value !== undefined) this.hold(key, value);
    return value as Value | undefined;
  }

  set(key: string, value: unknown): void {
    this.hold(key, value);
    if (!this.folder) return;
    const [file, json] = [join(this.folder, nameOf(key)), JSON.stringify(value)];
    harmlessly(() => {
      this.sweep(this.folder ?? '');
      const draft = `${file}.${randomUUID()}`;
      try {
        writeFileSync(draft, `${digestOf(key + json)}\n${json}\n`, { mode: 0o600 });
        renameSync(draft, file);
      } catch {
        rmSync(draft, { force: true });
      }
    });
  }

  private hold(key: string, value: unknown): void {
    this.memory.delete(key);
    this.memory.set(key, value);
    if (this.memory.size > MAX_IN_MEMORY) this.memory.delete(this.memory.keys().next().value ?? '');
  }

  private read(key: string): unknown {
    if (!this.folder) return undefined;
    const file = join(this.folder, nameOf(key));
    return harmlessly(() => {
      const [checksum, json = ''] = readFileSync(file, 'utf8').split(/\r?\n/);
      if (checksum !== digestOf(key + json)) return undefined;
      harmlessly(() => Date.now() - statSync(file).mtimeMs > DAY && utimesSync(file, new Date(), new Date()));
      return JSON.parse(json) as unknown;
    });
  }

  private sweep(folder: string): void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (Date.now() - this.sweptAt < DAY) return;
    this.sweptAt = Date.now();
    for (const name of readdirSync(folder).filter((entry) => ENTRY_NAME.test(entry))) {
      const file = join(folder, name);
      harmlessly(() => Date.now() - statSync(file).mtimeMs > KEPT_UNUSED && rmSync(file));
    }
  }
}

function nameOf(key: string): string {
  return digestOf(key).slice('sha256:'.length);
}
