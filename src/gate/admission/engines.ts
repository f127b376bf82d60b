import { groupOf, type KubeObject } from '../../kube/objects.js';
import { celPolicyConcernsImages, isCelPolicy } from '../cel/concern.js';
import type { Policies } from '../policies.js';
import { unknown } from './outcome.js';
import { eachImage, type Engine, type EngineContext, type Rule } from './rule.js';
import { SIGSTORE_WEBHOOK } from './settings.js';

interface EngineEntry {
  owns(object: KubeObject, group: string): boolean;
  load(): Promise<Engine>;
}

const ENGINES: EngineEntry[] = [
  {
    // Its webhook refuses images even while there is no policy.
    owns: ({ kind, metadata }, group) =>
      (group === 'policy.sigstore.dev' && kind === 'ClusterImagePolicy') ||
      (kind === 'ValidatingWebhookConfiguration' && metadata.name === SIGSTORE_WEBHOOK),
    load: async () => (await import('../policy-controller/engine.js')).policyControllerRules,
  },
  {
    owns: ({ kind }, group) => group === 'kyverno.io' && (kind === 'ClusterPolicy' || kind === 'Policy'),
    load: async () => (await import('../kyverno/engine.js')).kyvernoRules,
  },
  {
    owns: (_, group) => group === 'constraints.gatekeeper.sh' || group === 'mutations.gatekeeper.sh',
    load: async () => (await import('../gatekeeper/engine.js')).gatekeeperRules,
  },
  {
    owns: celPolicyConcernsImages,
    load: async () => (await import('../cel/engine.js')).celRules,
  },
];

export function isPolicy(object: KubeObject): boolean {
  return isCelPolicy(object) || ENGINES.some((engine) => engine.owns(object, groupOf(object)));
}

/** Loads the code of just those engines that have a policy. */
export async function rulesOf({ manifests, unread }: Policies, context: EngineContext): Promise<Rule[]> {
  const present = ENGINES.filter((engine) => manifests.some(({ object }) => engine.owns(object, groupOf(object))));
  const rules = await Promise.all(present.map(async (engine) => (await engine.load())(manifests, context)));
  const fix = 'Grant the right that the message names, or pass the policies as files.';
  const blind = unread.map((reason): Rule => ({
    name: "Part of the cluster's policy",
    judge: (_, { images }) => eachImage(images, () => unknown(reason, fix)),
  }));
  return [...rules.flat(), ...blind];
}
