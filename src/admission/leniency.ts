import { isArgoKind } from '../argocd/application.js';
import type { KubeObject } from '../kube/objects.js';
import { matchesWildcard } from '../patterns/wildcard.js';
import { listAt, at, stringAt } from '../system/shape.js';
import type { Settings } from './settings.js';

export const WARN_ANNOTATION = 'lockstep/admission';

/**
 * Whether a request gets warnings in place of a refusal. A controller cannot correct a typo: refused, it would only stop
 * halfway through its work. argocd-server acts for a person, so it is not among them.
 */
export function isOnlyWarned(user: string, object: KubeObject, settings: Settings, ownNamespace: string): boolean {
  const { argocdNamespace, warnOnly, warnUsers } = settings;
  const accounts = [
    `${argocdNamespace}:*application-controller`,
    `${argocdNamespace}:*applicationset-controller`,
    `${argocdNamespace}:*image-updater*`,
    `${ownNamespace}:*lockstep-update*`,
    `${ownNamespace}:lockstep`,
    'kube-system:*',
  ];
  const controllers = [...accounts.map((name) => `system:serviceaccount:${name}`), 'system:kube-*', 'system:node:*'];
  return (
    warnOnly ||
    stringAt(object, 'metadata', 'annotations', WARN_ANNOTATION) === 'warn' ||
    [...controllers, ...warnUsers].some((pattern) => matchesWildcard(pattern, user)) ||
    isOperated(object)
  );
}

/** A workload that an operator makes. An Application of a set is still edited by people. */
function isOperated(object: KubeObject): boolean {
  const owners = listAt(object, 'metadata', 'ownerReferences');
  return !isArgoKind(object, 'Application') && owners.some((owner) => at(owner, 'controller') === true);
}
