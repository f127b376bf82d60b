import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface Readings {
  atWork: () => number;
  /** Epoch milliseconds. */
  expires: () => number | undefined;
}

export class Metrics {
  readonly requests: Counter<'kind' | 'result' | 'dry_run'>;
  readonly findings: Counter<'code'>;
  readonly incomplete: Counter<'reason'>;
  readonly seconds: Histogram;

  constructor(registry: Registry, { atWork, expires }: Readings) {
    const named = (name: string, help: string): { name: string; help: string; registers: Registry[] } => ({
      name: `lockstep_admission_${name}`,
      help,
      registers: [registry],
    });
    this.requests = new Counter({
      ...named('requests_total', 'Admission requests, by their answer.'),
      labelNames: ['kind', 'result', 'dry_run'],
    });
    this.findings = new Counter({ ...named('findings_total', 'Refusals and warnings.'), labelNames: ['code'] });
    this.incomplete = new Counter({
      ...named('incomplete_total', 'Requests that were not judged in full.'),
      labelNames: ['reason'],
    });
    this.seconds = new Histogram(named('duration_seconds', 'The time until an admission request was answered.'));
    const gauge = (name: string, help: string, read: () => number): void => {
      const made: Gauge = new Gauge({ ...named(name, help), collect: () => made.set(read()) });
    };
    gauge('reviews_in_progress', 'Requests being judged, answered or not.', atWork);
    gauge(
      'certificate_expiry_timestamp_seconds',
      'When the serving certificate expires.',
      () => (expires() ?? 0) / 1000,
    );
  }
}
