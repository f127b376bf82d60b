import type { Finding } from '../../findings/types.js';
import type { KubeClient } from '../../kube/client.js';
import { groupOf, subjectOf } from '../../kube/objects.js';
import { pluralOf, resource } from '../../kube/resources.js';
import { at } from '../../system/shape.js';
import type { Member } from './plan.js';
import { halted } from './refusals.js';

const REVIEWS = resource('authorization.k8s.io/v1', 'SelfSubjectAccessReview', { namespaced: false });

/** To restart a server and then be refused its clients would cause the very split that the rotation is to end. */
export async function missingRights(client: KubeClient, members: readonly Member[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { workload, method, pods } of members.filter(({ action }) => action === 'restart')) {
    const { object } = workload;
    const { namespace, name } = object.metadata;
    const wanted =
      method === 'evict'
        ? { group: '', resource: 'pods', subresource: 'eviction', verb: 'create', name: pods[0]?.metadata.name }
        : { group: groupOf(object), resource: pluralOf(object.kind), verb: 'patch', name };
    const review = await client.create(REVIEWS, {}, { spec: { resourceAttributes: { namespace, ...wanted } } });
    if (at(review, 'status', 'allowed') === true) continue;
    const what = [wanted.resource, wanted.subresource].filter(Boolean).join('/');
    const rule = `{apiGroups: ["${wanted.group}"], resources: ["${what}"], verbs: ["${wanted.verb}"]}`;
    const message = `You may not ${wanted.verb} ${what}, so it could not be restarted. Nothing was restarted.`;
    findings.push(halted(subjectOf(object), message, `Add this rule to a Role in namespace ${namespace}:\n${rule}`));
  }
  return findings;
}
