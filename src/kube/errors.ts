import { UnavailableError } from '../system/errors.js';
import { groupOf } from './objects.js';
import type { Address, Resource } from './resources.js';

/** The API server refused a request or gave no answer. `status` is the HTTP status, or 0 if there was none. */
export class KubeError extends UnavailableError {
  override readonly name = 'KubeError';

  constructor(
    readonly status: number,
    message: string,
    /** Milliseconds that the server asked the client to wait. */
    readonly retryAfter?: number,
  ) {
    super(message);
  }

  /** Whether the same request could succeed later with nothing changed. */
  get transient(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** Adds the RBAC rule that would allow a request to the error that refused it. Other errors pass unchanged. */
export function namingMissingRight(error: unknown, verb: string, kind: Resource, address: Address): unknown {
  // Admission webhooks and quotas answer 403 too, and no rule helps there.
  if (!hasStatus(error, 403) || !/ cannot \w+ resource /.test(error.message)) return error;
  const name = address.subresource ? `${kind.plural}/${address.subresource}` : kind.plural;
  const role = kind.namespaced && address.namespace ? `a Role in namespace ${address.namespace}` : 'a ClusterRole';
  const rule = `{apiGroups: ["${groupOf(kind)}"], resources: ["${name}"], verbs: ["${verb}"]}`;
  return new KubeError(403, `${error.message}; add this rule to ${role}: ${rule}`);
}
