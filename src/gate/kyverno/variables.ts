// `{{ … }}` in a rule. Reading something that only a real request has throws Undecided, so no default can hide it.
import { tryParseReference } from '../../image/reference.js';
import type { KubeObject } from '../../kube/objects.js';
import { CONFIG_MAPS } from '../../kube/resources.js';
import { messageOf } from '../../system/errors.js';
import { at, type Fields, isFields, listAt, stringAt } from '../../system/shape.js';
import { CONTAINER_LISTS } from '../../workloads/pods.js';
import { type Namespace, UNKNOWN_NAMESPACE } from '../admission/namespace.js';
import type { AdmissionRequest } from '../admission/review.js';
import type { Doubt } from '../admission/truth.js';
import { imageInfo } from './image-info.js';
import type { Installation } from './installation.js';

class Undecided extends Error {
  constructor(readonly doubt: Doubt) {
    super(doubt.reason);
  }
}

/** What a rule needs before it can be evaluated without waiting. */
export interface Prepared {
  /** Loaded only for a rule that has expressions. */
  search?: (expression: string, data: unknown) => unknown;
  configMaps: Map<string, KubeObject | undefined>;
  defaultRegistry: string;
}

const VARIABLE = /(?<!\\)\{\{((?:[^{}]|\{[^{}]*\})*)\}\}/;
const MAX_SUBSTITUTIONS = 100;

export async function prepare(rule: unknown, { surroundings, defaultRegistry }: Installation): Promise<Prepared> {
  const configMaps: Prepared['configMaps'] = new Map();
  for (const entry of listAt(rule, 'context')) {
    const [name, namespace = 'default'] = ['name', 'namespace'].map((key) => stringAt(entry, 'configMap', key));
    if (name) configMaps.set(stringAt(entry, 'name') ?? '', await surroundings.find(CONFIG_MAPS, namespace, name));
  }
  const text = JSON.stringify(rule, (key, value: unknown) => (key === 'message' ? '' : value));
  const search = /\{\{|"foreach"/.test(text) ? (await import('./jmespath.js')).search : undefined;
  return { search, configMaps, defaultRegistry };
}

export class Variables {
  private constructor(
    private readonly prepared: Prepared,
    private readonly data: Fields,
  ) {}

  static of(prepared: Prepared, request: AdmissionRequest, namespace: Namespace): Variables {
    const { object, operation } = request;
    const ofRequest = withGetters(
      { operation, name: object.metadata.name, kind: { kind: object.kind } },
      {
        ...unknowable('userInfo', 'roles', 'clusterRoles'),
        ...(operation === 'UPDATE' && unknowable('oldObject')),
        object: () => (request.imagined ? withGetters({ ...object }, unknowable('metadata')) : object),
        namespace: () => namespace.name ?? undecided(UNKNOWN_NAMESPACE),
      },
    );
    const images = (): Fields => imagesOf(request, prepared.defaultRegistry);
    const data = withGetters(
      { request: ofRequest },
      { ...unknowable('serviceAccountName', 'serviceAccountNamespace'), images },
    );
    return new Variables(prepared, data);
  }

  with(values: Fields): Variables {
    return new Variables(this.prepared, Object.create(this.data, Object.getOwnPropertyDescriptors(values)) as Fields);
  }

  /** Adds `context` entries. As in Kyverno, each is evaluated only if it is read. */
  withContext(entries: readonly unknown[]): Variables {
    return entries.reduce<Variables>((outer, entry) => {
      const name = stringAt(entry, 'name') ?? '';
      return outer.with(withGetters({}, { [name]: () => outer.entryValue(name, entry) }));
    }, this);
  }

  /** Null where nothing is found. */
  search(expression: string, data: unknown = this.data): unknown {
    try {
      return this.prepared.search?.(expression.trim(), data);
    } catch (error) {
      if (error instanceof Undecided) throw error;
      return undecided(`${expression.trim()} cannot be evaluated (${messageOf(error)})`);
    }
  }

  /** A copy with every variable replaced. A text that is one variable becomes its value, of any type. */
  substitute(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.substitute(item));
    if (isFields(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [String(this.substitute(key)), this.substitute(item)]),
      );
    if (typeof value !== 'string') return value;
    if (value.includes('$(')) undecided(`it refers to another part of the pattern with ${value}`);
    let text = value;
    for (let round = 0; round < MAX_SUBSTITUTIONS; round++) {
      const [whole, expression = ''] = VARIABLE.exec(text) ?? [];
      if (whole === undefined) return text;
      const found = this.search(expression) ?? undecided(`${whole} has no value`);
      if (whole === text) return found;
      text = text.replace(whole, () => (typeof found === 'string' ? found : JSON.stringify(found)));
    }
    return undecided('its variables refer to themselves');
  }

  private entryValue(name: string, entry: unknown): unknown {
    if (at(entry, 'configMap'))
      return this.prepared.configMaps.get(name) ?? undecided(`the ConfigMap of its variable ${name} was not found`);
    const variable = at(entry, 'variable') ?? undecided(`its variable ${name} is looked up at admission`);
    const value = this.substitute(at(variable, 'value'));
    const path = stringAt(this.substitute(at(variable, 'jmesPath')));
    return (path === undefined ? value : this.search(path, value)) ?? this.substitute(at(variable, 'default'));
  }
}

export function undecided(doubt: string | Doubt): never {
  throw new Undecided(typeof doubt === 'string' ? { reason: doubt } : doubt);
}

/** The result, or the doubt that stopped it. */
export function attempt<Result>(evaluate: () => Result): Result | Doubt {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof Undecided) return error.doubt;
    throw error;
  }
}

function unknowable(...names: string[]): Record<string, () => never> {
  return Object.fromEntries(
    names.map((name) => [name, () => undecided(`it reads ${name}, which only a real request has`)]),
  );
}

function withGetters(target: Fields, getters: Record<string, () => unknown>): Fields {
  return Object.defineProperties(
    target,
    Object.fromEntries(Object.entries(getters).map(([name, get]) => [name, { get }])),
  );
}

function imagesOf({ object, podPath }: AdmissionRequest, defaultRegistry: string): Fields {
  const infosOf = (list: string): [string, unknown][] =>
    (podPath ? listAt(object, ...podPath, list) : []).flatMap((container): [string, unknown][] => {
      const image = tryParseReference(stringAt(container, 'image') ?? '');
      return image ? [[stringAt(container, 'name') ?? '', imageInfo(image, defaultRegistry)]] : [];
    });
  return Object.fromEntries(CONTAINER_LISTS.map((list) => [list, Object.fromEntries(infosOf(list))]));
}
