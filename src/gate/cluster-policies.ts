import type { KubeClient } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { groupOf, type KubeObject } from '../kube/objects.js';
import { CONFIG_MAPS, resource, type Resource } from '../kube/resources.js';
import { uniqueBy } from '../system/collections.js';
import { listAt, stringAt } from '../system/shape.js';
import { KYVERNO_CONFIG, KYVERNO_WEBHOOK, SIGSTORE_CONFIG, SIGSTORE_WEBHOOK } from './admission/settings.js';

const WANTED_KINDS = new Map([
  ['policy.sigstore.dev', /^(?:ClusterImagePolicy|TrustRoot)$/],
  ['kyverno.io', /^(?:ClusterPolicy|Policy|PolicyException)$/],
  ['policies.kyverno.io', /(?:ValidatingPolicy|MutatingPolicy|PolicyException)$/],
  ['constraints.gatekeeper.sh', /./],
  ['templates.gatekeeper.sh', /^ConstraintTemplate$/],
  ['mutations.gatekeeper.sh', /^Assign(?:Image)?$/],
  ['config.gatekeeper.sh', /^Config$/],
  ['admissionregistration.k8s.io', /AdmissionPolicy(?:Binding)?$/],
]);
const WEBHOOKS = resource('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', { namespaced: false });

/** Every engine's policies and settings, and the refusal for each that may not be read. */
export async function readClusterPolicies(cluster: KubeClient): Promise<{ objects: KubeObject[]; unread: string[] }> {
  const unread: string[] = [];
  const permitted = async <Result>(request: Promise<Result>): Promise<Result | undefined> => {
    try {
      return await request;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      unread.push(error.message);
      return undefined;
    }
  };
  const settings = async (webhookName: string, usualNamespace: string, name: string): Promise<KubeObject[]> => {
    const webhook = await permitted(cluster.get(WEBHOOKS, { name: webhookName }));
    const namespace = stringAt(webhook, 'webhooks', 0, 'clientConfig', 'service', 'namespace') ?? usualNamespace;
    const configMap = await permitted(cluster.get(CONFIG_MAPS, { namespace, name }));
    return [webhook, configMap].filter((object) => object !== undefined);
  };

  // A kind that is not installed is refused like any other to an account with few rights, so ask what is there.
  const kinds = await servedKinds(cluster);
  const lists = await Promise.all(kinds.map((kind) => permitted(cluster.listIfServed(kind))));
  const objects = lists.flatMap((list) => list ?? []);
  if (kinds.some((kind) => groupOf(kind) === 'policy.sigstore.dev')) {
    objects.push(...(await settings(SIGSTORE_WEBHOOK, 'cosign-system', SIGSTORE_CONFIG)));
  }
  if (objects.some((object) => groupOf(object).endsWith('kyverno.io'))) {
    objects.push(...(await settings(KYVERNO_WEBHOOK, 'kyverno', KYVERNO_CONFIG)));
  }
  return { objects, unread: unread.sort() };
}

async function servedKinds(cluster: KubeClient): Promise<Resource[]> {
  const versions = listAt(await cluster.json({ path: '/apis' }), 'groups')
    .filter((group) => WANTED_KINDS.has(stringAt(group, 'name') ?? ''))
    .flatMap((group) => listAt(group, 'versions').flatMap((version) => stringAt(version, 'groupVersion') ?? []));
  const kinds = (await Promise.all(versions.map((version) => cluster.discover(version)))).flat();
  // The server lists a group's preferred version first.
  const wanted = kinds.filter((kind) => WANTED_KINDS.get(groupOf(kind))?.test(kind.kind));
  return uniqueBy(wanted, (kind) => `${groupOf(kind)}/${kind.kind}`);
}
