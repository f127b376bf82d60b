// Apart from the engine, so that a cluster whose CEL policies are about other things loads no CEL.
import { groupOf, type KubeObject } from '../../kube/objects.js';
import { at, listAt, stringAt } from '../../system/shape.js';

export function isCelPolicy(object: KubeObject): boolean {
  const group = groupOf(object);
  if (group === 'policies.kyverno.io') return /(?:Validating|Mutating)Policy$/.test(object.kind);
  return group === 'admissionregistration.k8s.io' && object.kind.endsWith('AdmissionPolicy');
}

export function isMutating({ kind }: KubeObject): boolean {
  return kind.includes('Mutating');
}

export function celPolicyConcernsImages(object: KubeObject): boolean {
  if (!isCelPolicy(object)) return false;
  if (isMutating(object)) {
    return /(?<![.\w])image\s*:|\/image\b/.test(
      JSON.stringify(at(object, 'spec', 'mutations') ?? '').replaceAll('\\n', ' '),
    );
  }
  const parts = ['variables', 'matchConditions', 'validations'].flatMap((key) => listAt(object, 'spec', key));
  return object.kind.includes('Image') || parts.some((part) => /\bimages?\b/.test(stringAt(part, 'expression') ?? ''));
}
