import { at, isFields, listAt, type Path, stringAt } from '../system/shape.js';
import { type Container, containersOf, type PodTemplate } from './pods.js';

/** An object in the pod's own namespace that holds values. */
export interface Source {
  kind: 'Secret' | 'ConfigMap' | 'SecretProviderClass';
  name: string;
}

/** One way in which one container takes values from one source. */
export interface Read {
  source: Source;
  /** Every key unless given. Ask `readsKey`. */
  key?: string;
  /** The kubelet refreshes a `volume` in a running container. The others are fixed when the container starts. */
  how: 'env' | 'envFrom' | 'subPath' | 'volume';
  container: string;
  /** The container runs once for each pod, so only a new pod reads again. A sidecar is not one. */
  init: boolean;
  /** The pod starts without the source. */
  optional: boolean;
  /** The pod does not start without the key. */
  needsKey: boolean;
  /** The variable or the file. For every key: the prefix of the variables, or the folder. */
  target: string;
  /** Keys of an `envFrom` that a variable of the same name hides. */
  hidden?: string[];
  /** Where the object names the source. */
  path: Path;
}

type Use = Omit<Read, 'container' | 'init'>;

const KINDS = [
  { kind: 'Secret', keyRef: 'secretKeyRef', ref: 'secretRef', volume: 'secret' },
  { kind: 'ConfigMap', keyRef: 'configMapKeyRef', ref: 'configMapRef', volume: 'configMap' },
] as const;

/** `Secret/cache-auth`: unique within a namespace. */
export function sourceId({ kind, name }: Source): string {
  return `${kind}/${name}`;
}

export function readsKey(read: Read, key: string): boolean {
  return read.key === undefined ? !read.hidden?.includes(key) : read.key === key;
}

/** The variable that holds a key, or the path of its file. */
export function targetOf(read: Read, key: string): string {
  if (read.key !== undefined) return read.target;
  return read.how === 'envFrom' ? read.target + key : `${read.target}/${key}`;
}

/** What each container reads. A volume that no container mounts is read by nobody. */
export function readsOf(template: PodTemplate): Read[] {
  return containersOf(template).flatMap((container) => {
    if (container.list === 'ephemeralContainers') return [];
    const init = container.list === 'initContainers' && container.fields.restartPolicy !== 'Always';
    const uses = [...wholeEnvironment(container), ...variables(container), ...mounts(container, template)];
    return uses.map((use) => ({ ...use, container: container.name, init }));
  });
}

function variables({ fields, path }: Container): Use[] {
  return listAt(fields, 'env').flatMap((variable, index) =>
    KINDS.flatMap(({ kind, keyRef }): Use[] => {
      const reference = at(variable, 'valueFrom', keyRef);
      const [name, key] = [stringAt(reference, 'name'), stringAt(reference, 'key')];
      if (!name || !key) return [];
      const optional = at(reference, 'optional') === true;
      const place = { target: stringAt(variable, 'name') ?? '', path: [...path, 'env', index, 'valueFrom', keyRef] };
      return [{ source: { kind, name }, key, how: 'env', optional, needsKey: !optional, ...place }];
    }),
  );
}

function wholeEnvironment({ fields, path }: Container): Use[] {
  // An optional variable hides nothing while its own key is absent.
  const hiding = listAt(fields, 'env')
    .filter((variable) => !KINDS.some(({ keyRef }) => at(variable, 'valueFrom', keyRef, 'optional') === true))
    .map((variable) => stringAt(variable, 'name') ?? '');
  return listAt(fields, 'envFrom').flatMap((entry, index) =>
    KINDS.flatMap(({ kind, ref }): Use[] => {
      const name = stringAt(entry, ref, 'name');
      if (!name) return [];
      const target = stringAt(entry, 'prefix') ?? '';
      const hidden = hiding.filter((other) => other.startsWith(target)).map((other) => other.slice(target.length));
      const optional = at(entry, ref, 'optional') === true;
      const place = { target, hidden, path: [...path, 'envFrom', index, ref] };
      return [{ source: { kind, name }, how: 'envFrom', optional, needsKey: false, ...place }];
    }),
  );
}

interface Projection {
  source: Source;
  fields: unknown;
  path: Path;
}

function mounts({ fields }: Container, { spec, path }: PodTemplate): Use[] {
  const volumes = listAt(spec, 'volumes');
  return listAt(fields, 'volumeMounts').flatMap((mount) => {
    const index = volumes.findIndex((volume) => isFields(volume) && volume.name === at(mount, 'name'));
    return projectionsIn(volumes[index], [...path, 'volumes', index]).flatMap((one) => filesOf(one, mount));
  });
}

function projectionsIn(volume: unknown, path: Path): Projection[] {
  const found = (kind: Source['kind'], nameField: string, ...steps: Path): Projection[] => {
    const name = stringAt(volume, ...steps, nameField);
    return name ? [{ source: { kind, name }, fields: at(volume, ...steps), path: [...path, ...steps] }] : [];
  };
  return [
    ...found('Secret', 'secretName', 'secret'),
    ...found('ConfigMap', 'name', 'configMap'),
    ...found('SecretProviderClass', 'secretProviderClass', 'csi', 'volumeAttributes'),
    ...listAt(volume, 'projected', 'sources').flatMap((_, index) =>
      KINDS.flatMap(({ kind, volume: field }) => found(kind, 'name', 'projected', 'sources', index, field)),
    ),
  ];
}

function filesOf({ source, fields, path }: Projection, mount: unknown): Use[] {
  const folder = (stringAt(mount, 'mountPath') ?? '').replace(/\/$/, '');
  const subPath = relative(stringAt(mount, 'subPath'));
  const optional = at(fields, 'optional') === true;
  // `subPathExpr` is known only on the node, so it may pick any file.
  const how = subPath || stringAt(mount, 'subPathExpr') ? 'subPath' : 'volume';
  const use = { source, how, optional, path } as const;
  const items = listAt(fields, 'items');
  if (items.length === 0) {
    const key = subPath && source.kind !== 'SecretProviderClass' ? { key: subPath } : {};
    return [{ ...use, ...key, needsKey: false, target: folder }];
  }
  return items.flatMap((item) => {
    const [key, file] = [stringAt(item, 'key'), relative(stringAt(item, 'path'))];
    if (!key || (subPath && file !== subPath && !file.startsWith(`${subPath}/`))) return [];
    const target = subPath ? folder + file.slice(subPath.length) : `${folder}/${file}`;
    return [{ ...use, key, needsKey: !optional, target }];
  });
}

function relative(path = ''): string {
  return path
    .split('/')
    .filter((part) => part !== '' && part !== '.')
    .join('/');
}
