import { createHash } from 'node:crypto';
import type { FindingsReporter, ShownFinding, StandingFinding } from '../../findings/status.js';

export interface Entry {
  finding: ShownFinding;
  on: StandingFinding['on'];
}

/** Scopes and findings go by their digests, as in the record. */
export type Scopes<Item> = Map<string, Map<string, Item>>;

export interface BookListener {
  /** A scope has been stated. */
  stated(job: string, scope: string, entries: ReadonlyMap<string, Entry>): void;
  keptOnly(job: string, scopes: ReadonlySet<string>): void;
}

/** The findings that hold now, as the jobs have stated them. */
export class FindingBook {
  listener?: BookListener;
  private readonly jobs = new Map<string, Scopes<Entry>>();

  reporterFor(job: string): FindingsReporter {
    const scopes: Scopes<Entry> = new Map();
    this.jobs.set(job, scopes);
    return {
      state: (name, findings) => {
        const scope = digestOf(name);
        const entries = new Map(findings.map((finding) => entryOf(job, finding, scopes.get(scope))));
        if (entries.size > 0) scopes.set(scope, entries);
        else scopes.delete(scope);
        this.listener?.stated(job, scope, entries);
      },
      keepOnly: (names) => {
        const kept = new Set([...names].map(digestOf));
        for (const scope of scopes.keys()) if (!kept.has(scope)) scopes.delete(scope);
        this.listener?.keptOnly(job, kept);
      },
    };
  }
}

function entryOf(job: string, standing: StandingFinding, before?: Map<string, Entry>): [string, Entry] {
  const { on, identity, ...rest } = standing;
  const { name = '', namespace, uid } = on?.metadata ?? {};
  const subject = rest.subject ?? (on && { kind: on.kind, namespace, name });
  const about = [subject?.kind, subject?.namespace, subject?.name, subject?.container, uid, rest.image];
  const id = digestOf(JSON.stringify([about, rest.code, rest.severity, identity ?? rest.message]));
  const since = before?.get(id)?.finding.since ?? new Date().toISOString();
  // A job may pass a whole object, which is not kept.
  const target = on && { apiVersion: on.apiVersion, kind: on.kind, metadata: { name, namespace, uid } };
  return [id, { finding: { ...rest, subject, job, since }, on: target }];
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}
