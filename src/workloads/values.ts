import type { KubeObject } from '../kube/objects.js';
import { fieldsAt, stringAt } from '../system/shape.js';

/** The keys that a Secret or a ConfigMap holds. */
export function keysOf(source: KubeObject): string[] {
  return [...new Set(['data', 'binaryData', 'stringData'].flatMap((field) => Object.keys(fieldsAt(source, field))))];
}

export function valueOf(source: KubeObject, key: string): Buffer | undefined {
  const [plain, encoded] = source.kind === 'Secret' ? ['stringData', 'data'] : ['data', 'binaryData'];
  const [text, base64] = [stringAt(source, plain, key), stringAt(source, encoded, key)];
  if (text !== undefined) return Buffer.from(text);
  return base64 === undefined ? undefined : Buffer.from(base64, 'base64');
}
