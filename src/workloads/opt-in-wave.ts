import type { Subject } from '../findings/types.js';
import type { KubeObject } from '../kube/objects.js';
import { stringMapAt } from '../system/shape.js';
import type { OptIn } from './opt-in-types.js';

const ENABLED = 'wave.pusher.com/update-on-config-change';
const EXTRAS = { ConfigMap: 'wave.pusher.com/extra-configmaps', Secret: 'wave.pusher.com/extra-secrets' };
const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];
const ENTRY = /^(?:([a-z0-9-]+)\/)?([a-z0-9.-]+)$/;

export function waveOptIn(workload: KubeObject): OptIn | undefined {
  const annotations = stringMapAt(workload.metadata, 'annotations');
  const enabled = annotations[ENABLED];
  if (enabled === undefined || enabled === 'false' || !WORKLOADS.includes(workload.kind)) return undefined;
  if (enabled !== 'true') {
    const fault = `${ENABLED} must be "true" or "false", not ${JSON.stringify(enabled)}`;
    return { faults: [fault], named: [], hasPatterns: false, covers: () => undefined };
  }

  const home = workload.metadata.namespace;
  const faults: string[] = [];
  const named: Subject[] = [];
  for (const [kind, annotation] of Object.entries(EXTRAS)) {
    for (const entry of (annotations[annotation] ?? '').split(',').map((item) => item.trim())) {
      const [, namespace = home, name] = ENTRY.exec(entry) ?? [];
      if (name) named.push({ kind, namespace, name });
      else if (entry) faults.push(`${annotation}: ${JSON.stringify(entry)} is neither NAME nor NAMESPACE/NAME`);
    }
  }
  return {
    faults,
    named,
    hasPatterns: false,
    covers({ kind, name, namespace = home }, isRead) {
      const whole = named.some(
        (extra) => extra.kind === kind && extra.name === name && (extra.namespace ?? namespace) === namespace,
      );
      return kind in EXTRAS && (whole || isRead) ? { tool: 'wave', whole } : undefined;
    },
  };
}
