// Tells what passes did and found: the log, metrics, Events, findings and the ImageUpdaters' status.
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { recordEvent } from '../../kube/events.js';
import { keyOf } from '../../kube/informer.js';
import type { KubeObject } from '../../kube/objects.js';
import { remember } from '../../system/collections.js';
import { messageOf } from '../../system/errors.js';
import { stringsAt } from '../../system/shape.js';
import { IMAGE_UPDATERS } from '../observe/find-jobs.js';
import type { UpdateChange } from '../report.js';
import { updateEvent } from './announce.js';
import type { Fleet } from './fleet.js';
import type { Managed } from './managed.js';
import { labelsOf, type Metrics } from './metrics.js';
import { errorsIn, hasLanded, outcomeOf, ownFindings, repositoryIn } from './outcome.js';
import type { Result } from './pass.js';
import type { Settings, Surroundings } from './settings.js';
import { statusOf } from './updater-status.js';

const FINALIZER = 'resources-finalizer.argocd-image-updater.argoproj.io';
const WRITES_AT_A_TIME = 4;
const RETRY_AFTER = 10_000;

export class Reporter {
  /** The ImageUpdaters whose status is behind, with the updates that it does not show yet. */
  private readonly behind = new Map<string, UpdateChange[]>();
  private readonly notBefore = new Map<string, number>();
  private readonly writing = new Set<string>();
  private readonly inTurn = pLimit(WRITES_AT_A_TIME);

  constructor(
    private readonly client: KubeClient,
    private readonly fleet: Fleet,
    private readonly parts: { context: Surroundings; settings: Settings; metrics: Metrics },
  ) {}

  /** Whether all that can be written now has been tried. */
  get isIdle(): boolean {
    const isWaiting = this.mayWrite && [...this.behind.keys()].some((key) => !this.notBefore.has(key));
    return !isWaiting && this.inTurn.activeCount + this.inTurn.pendingCount === 0;
  }

  /** It is told even where the check's findings are out of date: what is written is written. */
  wrote(application: Managed, changes: readonly UpdateChange[]): void {
    const { context, settings, metrics } = this.parts;
    for (const { from, to, status } of changes) {
      const message = { planned: 'would update', proposed: 'proposed' }[status as string] ?? 'updated';
      context.log.info(message, { application: application.key, from, to, status });
    }
    const landed = changes.filter(hasLanded);
    for (const change of landed) {
      const repository = repositoryIn(change.to) ?? '';
      metrics.updated.inc(labelsOf(application, repository));
      for (const { manifest, repositories } of application.imageUpdaters) {
        if (repositories.includes(repository)) this.touch(keyOf(manifest.object.metadata)).push(change);
      }
    }
    for (const some of settings.events ? [landed, changes.filter(({ status }) => status === 'proposed')] : []) {
      if (some.length === 0) continue;
      const event = updateEvent(application.object.metadata.name, some, some === landed);
      this.inTurn(() => recordEvent(this.client, application.object, event)).catch((error: unknown) =>
        context.log.warn('cannot write an Event', { application: application.key, error: messageOf(error) }),
      );
    }
  }

  checked({ claim, share, failure }: Result): void {
    const { context, metrics } = this.parts;
    const { application } = claim;
    const known = new Set(application.outcome?.findings.map(({ message }) => message));
    const { findings } = (application.outcome = { ...outcomeOf(claim, share), failure });
    for (const { code, severity, message, fix } of findings.filter((one) => !known.has(one.message))) {
      const fields = { application: application.key, code, severity, detail: message, fix };
      context.log[severity === 'info' ? 'info' : 'warn']('found', fields);
    }
    const errors = errorsIn(ownFindings(claim, share.findings)).length;
    metrics.errors.inc(labelsOf(application), errors);
    metrics.updated.inc(labelsOf(application), 0);
    metrics.checks.inc({ result: errors > 0 ? 'error' : 'ok' });
    context.log.debug('checked', { application: application.key, images: [...claim.repositories], errors });
    const { apiVersion, kind, metadata } = application.object;
    const on = {
      apiVersion,
      kind,
      metadata: { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid },
    };
    // Why an outside system gave no answer is worded anew each time, though the matter is the same.
    const identityOf = ({ severity, image }: (typeof findings)[number]): string | undefined =>
      severity === 'unknown' ? `unknown ${repositoryIn(image) ?? ''}` : undefined;
    context.findings.state(
      application.key,
      findings.map((finding) => ({ ...finding, on, identity: identityOf(finding) })),
    );
    this.touchUpdatersOf(application);
  }

  touchUpdatersOf({ imageUpdaters }: Managed): void {
    for (const { manifest } of imageUpdaters) this.touch(keyOf(manifest.object.metadata));
  }

  touch(imageUpdater: string): UpdateChange[] {
    return remember(this.behind, imageUpdater, () => []);
  }

  /** Begins to write each status that is behind. */
  flush(): void {
    for (const [key, landed] of this.mayWrite ? this.behind : []) {
      if (this.writing.has(key) || (this.notBefore.get(key) ?? 0) > performance.now()) continue;
      this.behind.delete(key);
      this.notBefore.delete(key);
      this.writing.add(key);
      void this.inTurn(() => this.write(key, landed))
        .catch((error: unknown) => {
          if (hasStatus(error, 404)) return;
          this.touch(key).unshift(...landed.slice(-1000));
          if (hasStatus(error, 409)) return;
          this.notBefore.set(key, performance.now() + RETRY_AFTER);
          this.parts.context.log.warn('cannot write an ImageUpdater', { imageUpdater: key, error: messageOf(error) });
        })
        .finally(() => this.writing.delete(key));
    }
  }

  private get mayWrite(): boolean {
    return !this.parts.context.dryRun && !this.parts.context.isPaused();
  }

  private async write(key: string, landed: readonly UpdateChange[]): Promise<void> {
    const updater = this.fleet.imageUpdaters.get(key);
    if (!updater) return;
    // Else its new generation would be shown with the results of the old rules.
    if (!this.fleet.settled) return void this.touch(key).unshift(...landed);
    if (updater.metadata.deletionTimestamp) return this.letGo(updater);
    const matched = [...this.fleet.managed.values()].filter(({ imageUpdaters }) =>
      imageUpdaters.some(({ manifest }) => keyOf(manifest.object.metadata) === key),
    );
    const { shard, onlyHints } = this.parts.settings;
    // Its Applications may be another shard's, or be checked by another process.
    if (onlyHints || (matched.length === 0 && (shard.labelSelector || shard.names?.length))) return;
    const { namespace, name } = updater.metadata;
    const status = statusOf(updater, matched, landed, new Date());
    await this.client.patch(IMAGE_UPDATERS, { namespace, name, subresource: 'status' }, { status });
  }

  /** argocd-image-updater put its finalizer there, and is no longer running to take it away. */
  private async letGo({ metadata }: KubeObject): Promise<void> {
    const { namespace, name, resourceVersion } = metadata;
    const all = stringsAt(metadata, 'finalizers');
    if (!all.includes(FINALIZER)) return;
    const finalizers = all.filter((finalizer) => finalizer !== FINALIZER);
    await this.client.patch(IMAGE_UPDATERS, { namespace, name }, { metadata: { resourceVersion, finalizers } });
  }
}
