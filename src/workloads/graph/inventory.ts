import { isKind, type KubeObject } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import { remember } from '../../system/collections.js';
import { stringMapAt } from '../../system/shape.js';
import { type Workload, workloadId, workloadsIn } from '../workload.js';

// Controllers add these to pods, so a template lacks them.
const POD_NAME = 'statefulset.kubernetes.io/pod-name';
const ADDED_LABELS = [POD_NAME, 'apps.kubernetes.io/pod-index', 'rollouts-pod-template-hash'];

/** The objects, indexed so that no question scans them all. */
export class Inventory {
  readonly workloads: Workload[];
  readonly services: KubeObject[];
  readonly policies: KubeObject[];
  private readonly byId = new Map<string, KubeObject>();
  private readonly byLabel = new Map<string, Workload[]>();
  private readonly behindService = new Map<KubeObject, Workload[]>();

  constructor(objects: readonly KubeObject[]) {
    this.workloads = workloadsIn(objects);
    this.services = objects.filter((object) => isKind(object, '', 'Service'));
    this.policies = objects.filter((object) => isKind(object, 'networking.k8s.io', 'NetworkPolicy'));
    for (const object of objects) if (object.apiVersion === 'v1') this.byId.set(workloadId(object), object);
    for (const workload of this.workloads) {
      for (const [key, value] of Object.entries(workload.template.labels)) {
        for (const scope of [workload.object.metadata.namespace ?? '', '*']) {
          remember(this.byLabel, `${scope} ${key}=${value}`, () => []).push(workload);
        }
      }
    }
  }

  /** An object of the core group. */
  find(kind: string, namespace: string | undefined, name: string): KubeObject | undefined {
    return this.byId.get(workloadId({ kind, metadata: { namespace, name } }));
  }

  /** The workloads whose pods a LabelSelector takes, in one namespace or, with `*`, in all. */
  selected(selector: unknown, namespace = ''): Workload[] {
    const [fewest] = Object.entries(stringMapAt(selector, 'matchLabels'))
      .map(([key, value]) => this.byLabel.get(`${namespace} ${key}=${value}`) ?? [])
      .sort((a, b) => a.length - b.length);
    return (fewest ?? this.workloads).filter(
      ({ object, template }) =>
        (namespace === '*' || (object.metadata.namespace ?? '') === namespace) && selects(selector, template.labels),
    );
  }

  /** The long-running workloads that answer for a Service. */
  behind(service: KubeObject): Workload[] {
    return remember(this.behindService, service, () => {
      const selector = stringMapAt(service, 'spec', 'selector');
      const labels = Object.entries(selector).filter(([key]) => !ADDED_LABELS.includes(key));
      const { namespace } = service.metadata;
      const set = selector[POD_NAME]?.replace(/-\d+$/, '');
      if (labels.length === 0 && !set) return [];
      return this.selected({ matchLabels: Object.fromEntries(labels) }, namespace).filter(
        ({ object }) => !/^(Cron)?Job$/.test(object.kind) && (!set || object.metadata.name === set),
      );
    });
  }
}
