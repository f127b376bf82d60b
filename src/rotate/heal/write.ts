import { isUtf8 } from 'node:buffer';
import { objectName } from '../../findings/names.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, namingMissingRight } from '../../kube/errors.js';
import { type KubeObject, subjectOf } from '../../kube/objects.js';
import { pathOf } from '../../kube/resources.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { at, fieldsAt } from '../../system/shape.js';
import { listed } from '../../system/words.js';
import { keysOf } from '../../workloads/values.js';
import { resourceOf } from '../stale/sources.js';

export interface NewValue {
  key: string;
  value: Buffer;
}

/** One line of text loses what `echo` and editors add: a line ending, a byte order mark. The rest is kept as it is. */
export function valueIn(input: Buffer): Buffer {
  const mark = input.toString('hex', 0, 2);
  const isUtf16 = (mark === 'fffe' || mark === 'feff') && input.length % 2 === 0 && input.includes(0);
  if (isUtf16) throw new InputError('standard input is UTF-16; save the value as UTF-8');
  const line = isUtf8(input) ? /^\uFEFF?([^\r\n]*)(?:\r?\n)?$/.exec(input.toString())?.[1] : undefined;
  if (line === '') throw new InputError('standard input is empty');
  return line === undefined ? input : Buffer.from(line);
}

/** @throws InputError if the source cannot take the value */
export function withValue(source: KubeObject, { key, value }: NewValue): KubeObject {
  const name = objectName(subjectOf(source));
  if (source.immutable === true) throw new InputError(`${name} is immutable`);
  // The argument is not repeated: someone may have put the value there.
  if (!keysOf(source).includes(key))
    throw new InputError(
      `${name} has no such key as --from-stdin names; it has ${listed(keysOf(source), 10) || 'none'}`,
    );
  const isText = source.kind === 'ConfigMap' && at(source, 'data', key) !== undefined;
  if (isText && !isUtf8(value)) throw new InputError(`key ${key} of ${name} holds text, and the input is not UTF-8`);
  const field = source.kind === 'ConfigMap' && !isText ? 'binaryData' : 'data';
  return { ...source, [field]: { ...fieldsAt(source, field), [key]: value.toString(isText ? 'utf8' : 'base64') } };
}

/** Writes one key of the result of `withValue`, unless someone else has written the source since it was read. */
export async function writeKey(
  client: KubeClient,
  changed: KubeObject,
  key: string,
  { dryRun = false } = {},
): Promise<void> {
  const { namespace, name, resourceVersion } = changed.metadata;
  const field = at(changed, 'data', key) === undefined ? 'binaryData' : 'data';
  try {
    await client.json({
      method: 'PATCH',
      path: pathOf(resourceOf(changed), { namespace, name }),
      // A manager has one time for all its fields, so each key gets its own.
      query: { fieldManager: `lockstep-${key}`.slice(0, 128), dryRun: dryRun ? 'All' : undefined },
      headers: { 'content-type': 'application/merge-patch+json' },
      body: { metadata: { resourceVersion }, [field]: { [key]: at(changed, field, key) } },
    });
  } catch (error) {
    const subject = objectName(subjectOf(changed));
    if (hasStatus(error, 409))
      throw new UnavailableError(`someone else has just written ${subject}; run the command again`);
    const named = namingMissingRight(error, 'patch', resourceOf(changed), { namespace });
    // Validation and admission may quote what they refuse.
    if (named === error && hasStatus(error, 400, 403, 413, 422)) {
      throw new InputError(`the API server refused the new value of ${subject} with status ${error.status}`);
    }
    throw named;
  }
}
