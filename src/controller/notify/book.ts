import { createHash } from 'node:crypto';
import type { FindingsReporter, ShownFinding, StandingFinding } from '../../findings/status.js';
import { redactUrls } from '../../git/url.js';

export interface Entry {
  finding: ShownFinding;
  on: StandingFinding['on'];
  /** The outlets that have taken it. */
  told: readonly string[];
}

/** A row of the record: a job, the digests of a scope and of a finding in it, and the outlets that have taken that. */
export type Told = [job: string, scope: string, finding: string, ...outlets: string[]];

/** Scopes and findings go by their digests. */
class JobFindings {
  readonly current = new Map<string, Map<string, Entry>>();
  /** What an earlier leader told of scopes that have not been stated since. */
  readonly inherited = new Map<string, Map<string, string[]>>();
  /** Until the record is read: the scopes that have been stated, and the only ones that are left. */
  early?: { stated: Set<string>; kept?: Set<string> } = { stated: new Set() };
}

/** The findings that hold now, as the jobs have stated them, and who has been told of each. */
export class FindingBook {
  /** Grows whenever `told()` may give something else. */
  revision = 0;
  private readonly jobs = new Map<string, JobFindings>();

  reporterFor(job: string): Omit<FindingsReporter, 'isSettled'> {
    const own = (): JobFindings => this.jobs.get(job) ?? new JobFindings();
    this.jobs.set(job, own());
    return {
      state: (scope, findings) => this.state(job, own(), digestOf(scope), findings),
      keepOnly: (scopes) => this.keepOnly(own(), new Set([...scopes].map(digestOf))),
    };
  }

  entries(): Entry[] {
    return [...this.jobs.values()].flatMap(({ current }) => [...current.values()].flatMap((one) => [...one.values()]));
  }

  markTold(entries: readonly Entry[], outlet: string): void {
    for (const entry of entries) entry.told = [...entry.told, outlet];
    this.revision++;
  }

  *told(): Generator<Told> {
    for (const [job, { current, inherited }] of this.jobs) {
      for (const [scope, entries] of current)
        for (const [id, { told }] of entries) if (told.length > 0) yield [job, scope, id, ...told];
      for (const [scope, rows] of inherited) for (const [id, told] of rows) yield [job, scope, id, ...told];
    }
  }

  /** Takes in the record, once in a term. The jobs do not wait for that. */
  inherit(rows: readonly Told[]): void {
    for (const [job, scope, id, ...told] of rows) {
      const own = this.jobs.get(job);
      const entry = own?.current.get(scope)?.get(id);
      if (entry) entry.told = told;
      if (!own?.early || own.early.stated.has(scope) || own.early.kept?.has(scope) === false) continue;
      own.inherited.set(scope, (own.inherited.get(scope) ?? new Map<string, string[]>()).set(id, told));
    }
    for (const own of this.jobs.values()) own.early = undefined;
    this.revision++;
  }

  clear(): void {
    for (const job of this.jobs.keys()) this.jobs.set(job, new JobFindings());
  }

  private state(job: string, own: JobFindings, scope: string, findings: readonly StandingFinding[]): void {
    const [before, inherited] = [own.current.get(scope), own.inherited.get(scope)];
    const entries = new Map<string, Entry>();
    for (const standing of findings) {
      const { id, finding, on } = normalised(job, standing);
      // A delivery that is under way will mark this very object.
      const entry = before?.get(id) ?? { finding, on, told: inherited?.get(id) ?? [] };
      entry.finding = { ...finding, since: entry.finding.since };
      entries.set(id, entry);
    }
    if (inherited ?? [...(before?.keys() ?? [])].some((id) => !entries.has(id))) this.revision++;
    if (entries.size > 0) own.current.set(scope, entries);
    else own.current.delete(scope);
    own.inherited.delete(scope);
    own.early?.stated.add(scope);
  }

  private keepOnly(own: JobFindings, kept: Set<string>): void {
    for (const scopes of [own.current, own.inherited])
      for (const scope of scopes.keys()) if (!kept.has(scope) && scopes.delete(scope)) this.revision++;
    if (own.early) own.early.kept = kept;
  }
}

function normalised(job: string, standing: StandingFinding): Omit<Entry, 'told'> & { id: string } {
  const { on, identity, code, severity, image, location, related } = standing;
  const { name = '', namespace, uid } = on?.metadata ?? {};
  const subject = standing.subject ?? (on && { kind: on.kind, namespace, name });
  const [message, fix] = [redactUrls(standing.message), standing.fix && redactUrls(standing.fix)];
  const about = [subject?.kind, subject?.namespace, subject?.name, subject?.container, uid, image];
  return {
    id: digestOf(JSON.stringify([about, code, severity, identity ?? message])),
    finding: { code, severity, message, fix, image, subject, location, related, job, since: new Date().toISOString() },
    // A job may pass a whole object, which is not kept.
    on: on && { apiVersion: on.apiVersion, kind: on.kind, metadata: { name, namespace, uid } },
  };
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}
