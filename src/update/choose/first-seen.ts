import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { remember } from '../../system/collections.js';
import { harmlessly, messageOf, UnavailableError } from '../../system/errors.js';
import { at, fieldsAt } from '../../system/shape.js';

const FORMAT = 1;

/** When each tag of a repository was first listed. Without a folder it lasts as long as this object. */
export class FirstSeen {
  private readonly known = new Map<string, Map<string, number>>();

  constructor(private readonly folder?: string) {}

  /** Tags that are gone stay recorded, so that one short list cannot make old tags look new. @throws UnavailableError */
  record(repository: string, tags: readonly string[], now: number): ReadonlyMap<string, number> {
    const name = `${createHash('sha256').update(repository).digest('hex')}.json`;
    const file = this.folder === undefined ? undefined : join(this.folder, 'first-seen', name);
    const seen = remember(this.known, repository, () => (file ? load(file) : new Map<string, number>()));
    const fresh = tags.filter((tag) => !seen.has(tag));
    if (fresh.length === 0) return seen;
    // A clock that was set back must not put a new tag behind old ones.
    const time = [...seen.values()].reduce((latest, then) => Math.max(latest, then + 1), now);
    const updated = new Map([...seen, ...fresh.map((tag) => [tag, time] as const)]);
    if (file) save(file, JSON.stringify({ version: FORMAT, repository, seen: Object.fromEntries(updated) }));
    this.known.set(repository, updated);
    return updated;
  }
}

/** A record that cannot be read counts as none: the next scan is a first one, which moves nothing. */
function load(file: string): Map<string, number> {
  try {
    const record: unknown = JSON.parse(readFileSync(file, 'utf8'));
    const entries = Object.entries(at(record, 'version') === FORMAT ? fieldsAt(record, 'seen') : {});
    return new Map(entries.every(([, time]) => typeof time === 'number') ? (entries as [string, number][]) : []);
  } catch {
    return new Map();
  }
}

function save(file: string, text: string): void {
  const draft = `${file}.${randomUUID()}`;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(draft, text);
    renameSync(draft, file);
  } catch (error) {
    harmlessly(() => rmSync(draft));
    throw new UnavailableError(`the record of first-seen tags cannot be kept: ${messageOf(error)}`);
  }
}
