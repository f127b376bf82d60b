import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import { at, type Fields, type Path } from '../../system/shape.js';
import type { Data } from '../../yaml/edit/spelling.js';
import { nest, spellPath } from '../../yaml/edit/splice.js';
import type { DraftDocument, Edit } from './draft.js';

/** A step of a JSON patch. */
export interface Operation {
  op: 'add' | 'replace';
  path: string;
  value: Data;
}

/** An object of a cluster, and the smallest patch that makes the edits so far. */
export class LiveDocument implements DraftDocument {
  readonly value: KubeObject;
  readonly operations: Operation[] = [];

  constructor(object: KubeObject) {
    this.value = { ...object, spec: structuredClone(object.spec) };
  }

  set({ path, value }: Edit): Path[] {
    const missing = path.findIndex((_, depth) => (at(this.value, ...path.slice(0, depth + 1)) ?? null) === null);
    const depth = missing < 0 ? path.length - 1 : missing;
    const [above, step = ''] = [path.slice(0, depth), path[depth]];
    const parent = at(this.value, ...above);
    if (typeof parent !== 'object' || parent === null || Array.isArray(parent) !== (typeof step === 'number')) {
      throw new InputError(`${spellPath(above)} is not a ${typeof step === 'number' ? 'list' : 'mapping'}`);
    }
    const data = nest(path.slice(depth + 1), value);
    const pointer = [...above, step].map((part) => `/${String(part).replaceAll('~', '~0').replaceAll('/', '~1')}`);
    this.operations.push({ op: Object.hasOwn(parent, step) ? 'replace' : 'add', path: pointer.join(''), value: data });
    (parent as Fields)[step] = structuredClone(data);
    return [];
  }

  locate(): undefined {
    return undefined;
  }
}
