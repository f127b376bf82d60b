import { posix } from 'node:path';
import type { Location } from '../../findings/types.js';
import { groupOf, type KubeObject, subjectOf } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import type { Manifest } from '../../manifests/manifest.js';
import { groupBy, uniqueBy } from '../../system/collections.js';
import { at, fieldsAt, listAt, stringAt, stringMapAt } from '../../system/shape.js';
import { extraSettings, OWN_KEYS, strayKeys } from './extra-annotations.js';
import { RuleFault } from './faults.js';
import { repositoryIn } from './image-entry.js';
import { policyFrom, regexpOf } from './policy.js';
import { listOf, oneOf, present, requireKnownFields, settingAt, settingsFrom } from './settings.js';
import type { Automation, MarkerRule, TagPolicy } from './types.js';

const ORDERS = ['semver', 'alphabetical', 'numerical'];
const POLICY_FIELDS = ['imageRepositoryRef', 'policy', 'filterTags', 'digestReflectionPolicy', 'interval', 'suspend'];
const PINNING = { never: undefined, ifnotpresent: 'once', always: 'always' } as const;

export type FluxRule = Pick<MarkerRule, 'image' | 'policy' | 'pullSecret' | 'automation'>;

function isFluxImageObject(object: KubeObject): boolean {
  return groupOf(object) === 'image.toolkit.fluxcd.io';
}

/** The ImagePolicies, ImageRepositories and ImageUpdateAutomations among some manifests. */
export class FluxObjects {
  private readonly named: Map<string, Manifest[]>;
  private readonly automations: Manifest[];

  constructor(manifests: readonly Manifest[]) {
    const known = manifests.filter(({ object }) => isFluxImageObject(object) || object.kind === 'Namespace');
    this.named = groupBy(known, ({ object }) => `${object.kind}/${object.metadata.name}`);
    this.automations = known.filter(({ object }) => object.kind === 'ImageUpdateAutomation');
  }

  /** What a marker at some place asks for, or why Flux would leave it alone. @throws RuleFault */
  async ruleFor(namespace: string, name: string, marker: Location): Promise<FluxRule | { idle: string }> {
    const policy = this.find('ImagePolicy', namespace, name, marker);
    requireKnownFields(policy, ['spec'], POLICY_FIELDS);
    const ref = stringMapAt(policy.object, 'spec', 'imageRepositoryRef');
    const home = ref.namespace ?? namespace;
    const refPlace = policy.locate(['spec', 'imageRepositoryRef']) ?? marker;
    const repository = this.find('ImageRepository', home, ref.name ?? '', refPlace);
    if (home !== namespace) this.requireAccess(repository, namespace, refPlace);

    const covering = this.automations.filter((automation) => covers(automation, policy, namespace, marker.file));
    const automation = covering.find((manifest) => !isSuspended(manifest)) ?? covering[0];
    if (!automation && this.automations.length > 0) {
      return { idle: `no ImageUpdateAutomation in ${namespace} covers both this file and the ImagePolicy ${name}` };
    }
    const suspended = [policy, repository, automation].find((manifest) => manifest && isSuspended(manifest))?.object;
    if (suspended) return { idle: `the ${suspended.kind} ${suspended.metadata.name} is suspended` };

    const image = settingAt(repository, ['spec', 'image']);
    if (!image) throw new RuleFault('the ImageRepository has no image', 'Add spec.image.', repository.locate(['spec']));
    const secret = stringAt(repository.object, 'spec', 'secretRef', 'name');
    return present({
      image: repositoryIn(image),
      policy: { ...(await tagPolicyOf(policy)), ignoreRegexps: await exclusionsOf(repository) },
      pullSecret: secret && `pullsecret:${home}/${secret}`,
      automation: automation && automationOf(automation.object),
    });
  }

  /** A repository for several clusters may define one name several times. The definition nearest to `from` counts. */
  private find(kind: string, namespace: string, name: string, from: Location): Manifest {
    const all = this.named.get(`${kind}/${name}`) ?? [];
    const exact = all.filter(({ object }) => object.metadata.namespace === namespace);
    const found = exact.length > 0 ? exact : all.filter(({ object }) => !object.metadata.namespace);
    const closeness = (manifest: Manifest): number => sharedFolders(manifest.locate([])?.file ?? '', from.file);
    const closest = Math.max(...found.map(closeness));
    const nearest = found.filter((manifest) => closeness(manifest) === closest);
    const [first, second] = uniqueBy(nearest, ({ object }) => JSON.stringify(object.spec));
    const what = `the ${kind} ${namespace}/${name}`;
    if (!first)
      throw new RuleFault(`${what} is not defined`, 'Correct the name, or add the object to the inputs.', from);
    if (second) throw new RuleFault(`${what} is defined twice, in different ways`, 'Give each its own name.', from);
    return first;
  }

  private requireAccess({ object }: Manifest, namespace: string, location: Location): void {
    const labels = this.named.get(`Namespace/${namespace}`)?.[0]?.object.metadata.labels;
    const selectors = listAt(object, 'spec', 'accessFrom', 'namespaceSelectors');
    if (selectors.some((one) => selects(one, { ...labels, 'kubernetes.io/metadata.name': namespace }))) return;
    const message = `the ImageRepository ${object.metadata.name} is not known to allow access from ${namespace}`;
    throw new RuleFault(message, 'Select that namespace by its name in spec.accessFrom.', location);
  }
}

function isSuspended({ object }: Manifest): boolean {
  return at(object, 'spec', 'suspend') === true;
}

function sharedFolders(a: string, b: string): number {
  const [left, right] = [a.split('/').slice(0, -1), b.split('/').slice(0, -1)];
  const differs = left.findIndex((folder, index) => folder !== right[index]);
  return differs < 0 ? left.length : differs;
}

function folderOf(automation: KubeObject): string {
  return posix.join('/', stringAt(automation, 'spec', 'update', 'path') ?? '', '.').slice(1);
}

function covers({ object }: Manifest, policy: Manifest, namespace: string, file: string): boolean {
  const folder = folderOf(object);
  return (
    (object.metadata.namespace ?? namespace) === namespace &&
    (folder === '' || `${file}/`.startsWith(`${folder}/`)) &&
    selects(at(object, 'spec', 'policySelector'), policy.object.metadata.labels)
  );
}

async function tagPolicyOf(policy: Manifest): Promise<TagPolicy> {
  const [stray] = strayKeys(policy, OWN_KEYS, []);
  if (stray) throw stray.fault;
  const path = ['spec', 'policy'];
  requireKnownFields(policy, path, ORDERS);
  requireKnownFields(policy, ['spec', 'filterTags'], ['pattern', 'extract']);
  const order = ORDERS.find((name) => Object.hasOwn(fieldsAt(policy.object, ...path), name));
  const location = policy.locate(path);
  if (!order) throw new RuleFault('the ImagePolicy has no policy', `Add one of: ${ORDERS.join(', ')}.`, location);
  requireKnownFields(policy, [...path, order], [order === 'semver' ? 'range' : 'order']);

  const settings = {
    ...extraSettings(policy),
    ...settingsFrom({ range: 'range', order: 'order' }, (name) => settingAt(policy, [...path, order, name])),
    ...settingsFrom({ pattern: 'filter', extract: 'sort-key' }, (name) =>
      settingAt(policy, ['spec', 'filterTags', name]),
    ),
    strategy: { label: 'policy', text: order },
  };
  if (order === 'semver' && !settings.range) {
    throw new RuleFault('the semver policy has no range', 'Add one, such as ">=1.0.0".', location);
  }
  const reflection = oneOf(settingAt(policy, ['spec', 'digestReflectionPolicy']), ['never', 'ifnotpresent', 'always']);
  return present({ pinDigest: PINNING[reflection ?? 'never'], ...(await policyFrom(settings)), dialect: 'flux' });
}

async function exclusionsOf(repository: Manifest): Promise<string[]> {
  const list = settingAt(repository, ['spec', 'exclusionList']);
  if (!list) return [];
  for (const text of listOf(list)) await regexpOf({ ...list, text });
  return listOf(list);
}

function automationOf(object: KubeObject): Automation {
  const git = fieldsAt(object, 'spec', 'git');
  const { name, email } = stringMapAt(git, 'commit', 'author');
  return present({
    subject: subjectOf(object),
    path: folderOf(object),
    baseBranch: stringAt(git, 'checkout', 'ref', 'branch'),
    pushBranch: stringAt(git, 'push', 'branch'),
    author: (name ?? email) ? present({ name, email }) : undefined,
    messageTemplate: stringAt(git, 'commit', 'messageTemplate'),
    messageValues: stringMapAt(git, 'commit', 'messageTemplateValues'),
  });
}
