import type { Finding } from '../findings/types.js';
import { isKind, type KubeObject, subjectOf } from '../kube/objects.js';
import { stringMapAt } from '../system/shape.js';
import { listed } from '../system/words.js';
import type { Manifest } from './manifest.js';

/** Secrets whose values differ between two renders of one chart. A chart with no Secret is not rendered again. */
export async function unstableSecrets(
  first: readonly Manifest[],
  renderAgain: () => Promise<readonly Manifest[]>,
): Promise<Finding[]> {
  const secrets = first.filter(hasSecretValues);
  if (secrets.length === 0) return [];
  const again = new Map(
    (await renderAgain()).filter(hasSecretValues).map(({ object }) => [idOf(object), valuesOf(object)]),
  );
  return secrets.flatMap((manifest): Finding[] => {
    const other = again.get(idOf(manifest.object));
    const values = valuesOf(manifest.object);
    const keys = Object.keys(values).filter((key) => other && other[key] !== values[key]);
    if (keys.length === 0) return [];
    return [
      {
        code: 'unstable-secret',
        severity: 'warning',
        message:
          `The chart makes a new value for ${listed(keys, 5)} at each render. Under Argo CD or "helm template", ` +
          'where lookup finds nothing, each sync changes it while running pods keep the old one.',
        fix: 'Give the chart a fixed value, or the name of an existing Secret.',
        subject: subjectOf(manifest.object),
        location: manifest.locate([]),
      },
    ];
  });
}

function hasSecretValues({ object }: Manifest): boolean {
  return isKind(object, '', 'Secret') && Object.keys(valuesOf(object)).length > 0;
}

function idOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

function valuesOf(secret: KubeObject): Record<string, string> {
  return { ...stringMapAt(secret, 'data'), ...stringMapAt(secret, 'stringData') };
}
