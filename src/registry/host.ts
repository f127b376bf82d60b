import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type HttpClient, HttpError, type HttpRequest, type HttpResponse, retryAfter } from '../net/http.js';
import { isLoopback } from '../system/proxy.js';
import type { Endpoint } from './endpoints.js';
import { failureIn, RegistryError } from './failure.js';

export interface HostOptions {
  /** Milliseconds for one request. 30 s unless given. */
  timeout?: number;
  /** Requests at a time to one host. 8 unless given. */
  concurrency?: number;
  /** Milliseconds before the first retry; each later wait doubles. 250 unless given. */
  backoff?: number;
}

/** `url` is a whole URL, or a path under `/v2/`. */
export type HostRequest = Pick<HttpRequest, 'url' | 'method' | 'headers' | 'body' | 'maxBytes' | 'timeout'> & {
  /** It does not queue behind the others. */
  urgent?: boolean;
};

const PASSING_STATUSES = new Set([408, 429, 500, 502, 503, 504]);
const ATTEMPTS = 4;
const ATTEMPTS_BY_FAULT: Partial<Record<HttpError['fault'], number>> = {
  'cut-off': ATTEMPTS,
  unreachable: 2,
  timeout: 2,
};
const LONGEST_WAIT = 60_000;
const DOWN_FOR = 30_000;
const PULSE_TIMEOUT = 10_000;

/** The way to one registry: its pace, its retries, and whether it is up. */
export class Host {
  readonly base: URL;
  /** Requests sent, and those of them that got no answer or a passing error. */
  readonly counts = { requests: 0, failures: 0 };
  private readonly slots: ReturnType<typeof pLimit>;
  private readonly urgentSlots: ReturnType<typeof pLimit>;
  private mayBePlain: boolean;
  private pausedUntil = 0;
  private nextTurn = 0;
  private down?: { error: Error; until: number };
  private pulse?: Promise<boolean>;

  constructor(
    private readonly http: HttpClient,
    private readonly endpoint: Endpoint,
    configured: boolean,
    private readonly options: HostOptions,
  ) {
    if (!URL.canParse(endpoint.api)) throw new RegistryError('unknown', `${endpoint.api} is not a valid address`);
    this.base = new URL(`${endpoint.api}/v2/`);
    this.mayBePlain = !configured && isLoopback(this.base.hostname);
    this.slots = pLimit(options.concurrency ?? 8);
    this.urgentSlots = pLimit(this.slots.concurrency);
  }

  /** Retries what may pass. Once the host is known to be down, requests fail without being sent. */
  async send(request: HostRequest): Promise<HttpResponse> {
    for (let attempt = 1, waited = 0; ; attempt++) {
      const outcome = await this.exchange(request);
      const broken = outcome instanceof HttpError;
      if (!broken && isAnswer(outcome)) return outcome;

      const asked = broken ? undefined : retryAfter(outcome);
      const wait = Math.max(asked ?? 0, (this.options.backoff ?? 250) * 2 ** (attempt - 1) * (1 + Math.random() / 4));
      const attempts = broken ? (ATTEMPTS_BY_FAULT[outcome.fault] ?? 1) : ATTEMPTS;
      const last = attempt >= attempts || (waited += wait) > LONGEST_WAIT;
      const error = broken ? outcome : failureIn(outcome);
      // One broken repository must not condemn its neighbours, so the API's root decides.
      if ((last || (broken && outcome.fault === 'timeout')) && !(await this.isUp())) {
        this.down = { error, until: Date.now() + DOWN_FOR };
        throw error;
      }
      if (last) throw error;
      if (!broken && outcome.status === 429) this.pausedUntil = Math.max(this.pausedUntil, Date.now() + wait);
      await sleep(wait);
    }
  }

  /** Gives a host that was down another chance. */
  revive(): void {
    this.down = undefined;
  }

  private isUp(): Promise<boolean> {
    const timeout = Math.min(this.options.timeout ?? Infinity, PULSE_TIMEOUT);
    // It takes no slot: all of them may be waiting for the same dead host.
    return (this.pulse ??= this.transmit({ url: '', timeout })
      .then(isAnswer)
      .finally(() => (this.pulse = undefined)));
  }

  private exchange({ urgent, ...request }: HostRequest): Promise<HttpResponse | HttpError> {
    return (urgent ? this.urgentSlots : this.slots)(async () => {
      await this.pulse;
      if (this.down && this.down.until > Date.now()) throw this.down.error;
      await this.turn();
      return this.transmit(request);
    });
  }

  private async turn(): Promise<void> {
    while (this.pausedUntil > Date.now()) await sleep(this.pausedUntil - Date.now());
    const rate = this.endpoint.requestsPerSecond;
    if (!rate) return;
    const wait = Math.max(this.nextTurn - Date.now(), 0);
    this.nextTurn = Date.now() + wait + 1000 / rate;
    if (wait > 0) await sleep(wait);
  }

  private async transmit(request: HostRequest): Promise<HttpResponse | HttpError> {
    const url = new URL(request.url, this.base);
    let outcome: HttpResponse | HttpError;
    try {
      outcome = await this.http.request({ timeout: this.options.timeout, ...request, url, tls: this.endpoint.tls });
      this.mayBePlain = false;
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      if (error.fault === 'not-tls' && this.mayBePlain) {
        this.mayBePlain = false;
        // Setting the protocol would turn an explicit port 80 or 443 into another.
        this.base.href = `${this.endpoint.api.replace('https:', 'http:')}/v2/`;
        return this.transmit(request);
      }
      outcome = error;
    }
    this.counts.requests++;
    if (!isAnswer(outcome)) this.counts.failures++;
    return outcome;
  }
}

function isAnswer(outcome: HttpResponse | HttpError): boolean {
  return !(outcome instanceof HttpError) && !PASSING_STATUSES.has(outcome.status);
}
