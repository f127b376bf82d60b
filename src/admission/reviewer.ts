import { isArgoKind } from '../argocd/application.js';
import type { RenderOptions } from '../argocd/render.js';
import type { Finding } from '../findings/types.js';
import { Surroundings } from '../gate/surroundings.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeObject } from '../kube/objects.js';
import type { RegistryClient } from '../registry/client.js';
import { formatDuration } from '../system/duration.js';
import { judgeApplication, mayTypeImages } from './application.js';
import { Images } from './images.js';
import type { Request } from './request.js';
import type { Settings } from './settings.js';
import { SharedRepositories, type Store } from './shared-repositories.js';
import { Tenancy } from './tenancy.js';
import { notChecked, Verdict } from './verdict.js';
import { judgeWorkload, newImageUses } from './workload.js';

export interface Systems {
  registry: RegistryClient;
  /** With Argo CD's credentials as they are now. */
  newStore: () => Promise<Store>;
  render: RenderOptions;
}

export interface Review {
  findings: Finding[];
  /** Why the request was answered before all of it had been judged. */
  cutShort?: 'timeout' | 'busy' | 'stopping' | 'fault';
}

const NOT_ALL = 'Not all of the edit was checked';

/** Judges requests, and answers each in time. Work that outlasts its request goes on, and keeps its place in the limit. */
export class Reviewer {
  private readonly running = new Set<Promise<unknown>>();
  private readonly repositories: SharedRepositories;

  constructor(
    private readonly client: KubeClient,
    private readonly systems: Systems,
    private readonly settings: Settings,
    private readonly stop: AbortSignal,
  ) {
    this.repositories = new SharedRepositories(systems.newStore);
  }

  get atWork(): number {
    return this.running.size;
  }

  /** Never rejects. */
  review({ object, old }: Request, limit: number): Promise<Review> {
    return new Promise((resolve) => {
      const timers: NodeJS.Timeout[] = [];
      // Once a refusal is certain, the rest may only add a warning to it.
      const verdict = new Verdict(() => timers.push(setTimeout(answer, limit / 4)));
      const onStop = (): void => answer('stopping', 'Lockstep is stopping');
      const answer = (cutShort?: Review['cutShort'], why?: unknown): void => {
        for (const timer of timers) clearTimeout(timer);
        this.stop.removeEventListener('abort', onStop);
        resolve({ findings: [...verdict.findings, ...(cutShort ? [notChecked(NOT_ALL, why)] : [])], cutShort });
      };
      try {
        if (!object || !this.needsJudging(object, old)) return answer();
      } catch (error) {
        return answer('fault', error);
      }
      if (this.stop.aborted) return onStop();
      if (this.atWork >= this.settings.concurrency) return answer('busy', 'Lockstep is busy with other requests');

      const late = `a registry or a repository took over ${formatDuration(Math.round(limit))}`;
      timers.push(setTimeout(answer, limit, 'timeout', late));
      this.stop.addEventListener('abort', onStop);
      const work = this.judge(object, old, verdict)
        .finally(() => this.running.delete(work))
        .then(
          () => answer(),
          (error: unknown) => answer('fault', error),
        );
      this.running.add(work);
    });
  }

  async idle(): Promise<void> {
    await Promise.all(this.running);
    await this.repositories.idle();
  }

  private needsJudging(object: KubeObject, old?: KubeObject): boolean {
    if (object.metadata.deletionTimestamp) return false;
    return isArgo(object)
      ? mayTypeImages(object, old, this.settings.argocdNamespace)
      : newImageUses(object, old).length > 0;
  }

  private async judge(object: KubeObject, old: KubeObject | undefined, verdict: Verdict): Promise<void> {
    const { registry, render } = this.systems;
    const { argocdNamespace, registries } = this.settings;
    // A tag may have been pushed since the last refusal.
    registry.forget();
    const images = new Images(registry, new Surroundings([], this.client), registries);
    if (!isArgo(object)) return judgeWorkload(object, old, images, verdict);
    await this.repositories.use((repositories) => {
      const namespace = object.metadata.namespace ?? argocdNamespace;
      const tenancy = new Tenancy(repositories, this.client, namespace, argocdNamespace);
      return judgeApplication(object, old, { images, tenancy, verdict, argocdNamespace, render });
    });
  }
}

function isArgo(object: KubeObject): boolean {
  return isArgoKind(object, 'Application') || isArgoKind(object, 'ApplicationSet');
}
