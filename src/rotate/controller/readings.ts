import type { KubeClient } from '../../kube/client.js';
import type { KubeObject } from '../../kube/objects.js';
import { PODS, resource } from '../../kube/resources.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import type { Workload } from '../../workloads/workload.js';
import { listPods, ownerOf, podsOf } from '../pods.js';
import { isBatch } from './tracked.js';

/** A workload as the API server has it, and its pods, which were read after it. */
export interface Reading {
  object: KubeObject;
  pods: KubeObject[];
}

const CROWD = 20;
const LISTS_LAST_FOR = 2000;

/** Reads for one pass. Where most of a namespace begins to restart at once, a few lists replace two requests for each. */
export class Readings {
  private readonly crowd: Set<Workload>;
  private listed?: { at: number; byUid: Promise<Map<string | undefined, Reading>> };

  constructor(
    private readonly client: KubeClient,
    beginning: readonly Workload[],
    workloadsInNamespace: number,
  ) {
    const rolling = beginning.filter((workload) => !isBatch(workload));
    this.crowd = new Set(rolling.length >= Math.max(CROWD, workloadsInNamespace / 2) ? rolling : []);
  }

  /** Undefined if it is gone. A Job's or a CronJob's pods are not read. */
  async of(workload: Workload): Promise<Reading | undefined> {
    const { apiVersion, kind, metadata } = workload.object;
    const { namespace, name, uid } = metadata;
    if (this.crowd.has(workload)) {
      this.listed ??= { at: Date.now(), byUid: this.list(namespace) };
      const reading = (await this.listed.byUid).get(uid);
      if (reading && Date.now() - this.listed.at < LISTS_LAST_FOR) return reading;
    }
    const object = await this.client.get(resource(apiVersion, kind), { namespace, name });
    return object && { object, pods: isBatch(workload) ? [] : await listPods(this.client, object) };
  }

  private async list(namespace: string | undefined): Promise<Map<string | undefined, Reading>> {
    const kinds = uniqueBy([...this.crowd], ({ object }) => object.kind);
    const lists = kinds.map(({ object }) => this.client.list(resource(object.apiVersion, object.kind), { namespace }));
    const objects = (await Promise.all(lists)).flat();
    const byOwner = groupBy(await this.client.list(PODS, { namespace }), (pod) => ownerOf(pod)?.name);
    const readingOf = (object: KubeObject): Reading => ({
      object,
      pods: podsOf(object, byOwner.get(object.metadata.name) ?? []),
    });
    return new Map(objects.map((object) => [object.metadata.uid, readingOf(object)]));
  }
}
