import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { RegistryClient } from '../../registry/client.js';
import type { Managed } from './managed.js';

type Labels = Record<string, string>;

const THEIRS = 'argocd_image_updater';
const OWNER = ['image_updater_cr_name', 'image_updater_cr_namespace', 'application'];

/** argocd-image-updater 1 counts by ImageUpdater, and version 0, whose rules are annotations, by Application. */
export function labelsOf({ imageUpdaters, object }: Managed, repository?: string): Labels {
  const owner = imageUpdaters.find(({ repositories }) => repositories.includes(repository ?? '')) ?? imageUpdaters[0];
  if (!owner) return { application: object.metadata.name };
  const { name, namespace = '' } = owner.manifest.object.metadata;
  return { image_updater_cr_name: name, image_updater_cr_namespace: namespace };
}

export class Metrics {
  readonly updated: Counter;
  readonly errors: Counter;
  readonly kubeRequests: Counter;
  readonly kubeErrors: Counter;
  readonly hints: Counter;
  readonly checks: Counter;
  readonly passes: Histogram;

  constructor(registry: Registry, managed: () => Iterable<Managed>, registries: Pick<RegistryClient, 'counts'>) {
    const registers = [registry];
    const counter = (name: string, help: string, labelNames: string[] = [], read?: (own: Counter) => void): Counter => {
      const own: Counter = new Counter({ name, help, labelNames, registers, collect: () => read?.(own) });
      return own;
    };
    const gauge = (name: string, help: string, labelNames: string[], add: (own: Gauge, one: Managed) => void): void => {
      const collect = (): void => {
        own.reset();
        for (const one of managed()) add(own, one);
      };
      const own: Gauge = new Gauge({ name, help, labelNames, registers, collect });
    };
    const byRegistry = (field: 'requests' | 'failures') => (own: Counter) => {
      own.reset();
      for (const counts of registries.counts()) own.inc({ registry: counts.registry }, counts[field]);
    };
    gauge(`${THEIRS}_applications_watched_total`, 'Applications that have update rules.', OWNER, (own, one) =>
      own.inc(one.imageUpdaters.length > 0 ? labelsOf(one) : {}),
    );
    gauge(`${THEIRS}_images_watched_total`, 'Images that have an update rule.', OWNER, (own, one) => {
      if (one.imageUpdaters.length === 0) own.inc(labelsOf(one), one.rules.length);
      for (const repository of one.imageUpdaters.flatMap(({ repositories }) => repositories))
        own.inc(labelsOf(one, repository));
    });
    this.updated = counter(`${THEIRS}_images_updated_total`, 'Updates that were pushed or patched.', OWNER);
    this.errors = counter(`${THEIRS}_images_errors_total`, 'Errors and unknowns that checks met.', OWNER);
    counter(`${THEIRS}_registry_requests_total`, 'Requests to registries.', ['registry'], byRegistry('requests'));
    counter(`${THEIRS}_registry_requests_failed_total`, 'Those with no answer.', ['registry'], byRegistry('failures'));
    this.kubeRequests = counter(
      `${THEIRS}_k8s_api_requests_total`,
      "The job's requests to its cluster, watches aside.",
    );
    this.kubeErrors = counter(`${THEIRS}_k8s_api_errors_total`, 'Those that failed.');
    this.hints = counter('lockstep_webhook_requests_total', 'Registry webhooks by their result.', ['type', 'result']);
    this.checks = counter('lockstep_update_checks_total', 'Finished checks of an Application.', ['result']);
    this.passes = new Histogram({
      name: 'lockstep_update_pass_seconds',
      help: "How long one pass over a repository's Applications took.",
      buckets: [0.25, 0.5, 1, 2, 5, 15, 60, 300],
      registers,
    });
  }

  /** So that series do not pile up as Applications come and go. */
  forget(labels: Labels): void {
    this.updated.remove(labels);
    this.errors.remove(labels);
  }
}
