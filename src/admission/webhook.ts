import type { IncomingMessage, ServerResponse } from 'node:http';
import { objectName } from '../findings/names.js';
import type { KubeClient } from '../kube/client.js';
import { recordEvent } from '../kube/events.js';
import { type KubeObject, subjectOf } from '../kube/objects.js';
import { readBody } from '../net/body.js';
import { parseDuration } from '../system/duration.js';
import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { isOnlyWarned, WARN_ANNOTATION } from './leniency.js';
import type { Metrics } from './metrics.js';
import { type Decision, parseRequest, type Request, responseTo } from './request.js';
import type { Reviewer } from './reviewer.js';
import type { Settings } from './settings.js';
import { refuses, sentence } from './verdict.js';

export interface WebhookContext {
  log: Log;
  namespace: string;
  dryRun: boolean;
}

const PATH = '/validate';
// The API server takes an object of 3 MiB, and a review holds two.
const MAX_BODY = 7 * 2 ** 20;
const ARGO_KINDS = ['Application', 'ApplicationSet'];
const WAY_OUT = `If the image will be pushed later, set the annotation ${WARN_ANNOTATION}: warn.`;

export class Webhook {
  constructor(
    private readonly client: KubeClient,
    private readonly reviewer: Reviewer,
    private readonly metrics: Metrics,
    private readonly settings: Settings,
    private readonly context: WebhookContext,
  ) {}

  /** For anything but an AdmissionReview the answer is an HTTP error, which the API server ignores. */
  async handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const started = performance.now();
    const fail = (status: number, text: string): void =>
      void response.writeHead(status, { 'content-type': 'text/plain', connection: 'close' }).end(`${text}\n`);
    const [path, query] = (incoming.url ?? '').split('?');
    if (path !== PATH) return fail(404, `only ${PATH} is served`);
    if (incoming.method !== 'POST') return fail(405, 'only POST');
    const body = await readBody(incoming, MAX_BODY);
    const request = body && parseRequest(body);
    if (!request) {
      this.metrics.incomplete.inc({ reason: body ? 'malformed' : 'too-large' });
      return body ? fail(400, 'not an AdmissionReview of admission.k8s.io/v1') : fail(413, 'the limit is 7 MiB');
    }
    // The API server says how long it will wait, in seconds that it rounds up.
    const patience = parseDuration(new URLSearchParams(query).get('timeout') ?? '') ?? Infinity;
    const limit = Math.min(this.settings.timeout, Math.max(patience - 1000, patience / 2));
    const decision = await this.decide(request, Math.max(limit - (performance.now() - started), 0));
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(responseTo(request, decision)));
    this.metrics.seconds.observe((performance.now() - started) / 1000);
  }

  private async decide(request: Request, limit: number): Promise<Decision> {
    const { log, namespace, dryRun: passive } = this.context;
    const { object, user, dryRun } = request;
    const { findings, cutShort } = await this.reviewer.review(request, limit);
    const lenient = passive || !object || isOnlyWarned(user, object, this.settings, namespace);
    const refusals = lenient ? [] : findings.filter(refuses).map(sentence);
    const warnings = [...(lenient ? findings.filter(refuses) : []), ...findings.filter((one) => !refuses(one))].map(
      sentence,
    );

    const result = refusals.length > 0 ? 'refused' : warnings.length > 0 ? 'warned' : 'allowed';
    const kind = object && ARGO_KINDS.includes(object.kind) ? object.kind : 'workload';
    this.metrics.requests.inc({ kind, result, dry_run: String(dryRun) });
    for (const { code } of findings) this.metrics.findings.inc({ code });
    if (cutShort) this.metrics.incomplete.inc({ reason: cutShort });
    const fields = { result, object: object && objectName(subjectOf(object)), user, dryRun, refusals, warnings };
    log[cutShort === 'fault' ? 'error' : result === 'allowed' ? 'debug' : 'info']('reviewed a request', fields);
    if (object && result === 'warned' && kind !== 'workload' && !dryRun && !passive && cutShort !== 'busy') {
      this.leaveEvent(object, warnings);
    }
    return { refusals: refusals.length > 0 ? [...refusals, WAY_OUT] : [], warnings };
  }

  /** Argo CD's console shows no admission warning, but it shows Events. */
  private leaveEvent(object: KubeObject, warnings: readonly string[]): void {
    const event = { type: 'Warning', reason: 'AdmissionWarning', message: warnings.join(' ') } as const;
    recordEvent(this.client, object, event).catch((error: unknown) =>
      this.context.log.warn('cannot write an Event', { error: messageOf(error) }),
    );
  }
}
