import type { Finding } from '../findings/types.js';
import { listed } from '../system/words.js';

const MOST_NAMES = 10;

export const EXISTENCE_NOT_CHECKED: Finding = {
  code: 'existence-not-checked',
  severity: 'info',
  message: 'No registry was asked, so it is not known whether the images exist.',
  fix: 'Run without --offline.',
};

/** `undefined` stands for the namespace of objects that name none. */
export function namespacesAssumed(namespaces: ReadonlySet<string | undefined>): Finding {
  const names = [...namespaces].filter((name) => name !== undefined).sort();
  const sentences = [
    names.length > 0 &&
      `The labels of ${names.length === 1 ? 'namespace' : 'namespaces'} ${listed(names, MOST_NAMES)} are not known, so ${names.length === 1 ? 'it is' : 'they are'} taken as opted in to the policies.`,
    namespaces.has(undefined) && 'Some objects name no namespace, so theirs is taken as opted in to the policies.',
  ];
  const first = namespaces.has(undefined) ? 'Name the namespace with --namespace, and add' : 'Add';
  return {
    code: 'namespace-assumed',
    severity: 'info',
    message: sentences.filter(Boolean).join(' '),
    fix: `${first} its Namespace object to the inputs, or read it from the cluster with --policy cluster.`,
  };
}

export function namespacesNotOptedIn(namespaces: ReadonlySet<string | undefined>): Finding {
  const names = [...namespaces].filter((name) => name !== undefined).sort();
  return {
    code: 'namespace-not-opted-in',
    severity: 'info',
    message: `No ClusterImagePolicy was applied in ${names.length === 1 ? 'namespace' : 'namespaces'} ${listed(names, MOST_NAMES)}, whose labels do not opt in to policy-controller.`,
    fix: 'If the cluster has more labels than the inputs, add --policy cluster. To opt in, give the Namespace the label that the webhook selects, by default:\npolicy.sigstore.dev/include: "true"',
  };
}
