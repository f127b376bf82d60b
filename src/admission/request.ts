// The AdmissionReview of Kubernetes, admission.k8s.io/v1.
import { hasKind, type KubeObject } from '../kube/objects.js';
import { at, fieldsAt, stringAt } from '../system/shape.js';
import { counted } from '../system/words.js';

export interface Request {
  uid: string;
  user: string;
  dryRun: boolean;
  /** Absent for a deletion, and for a subresource that holds nothing to judge. */
  object?: KubeObject;
  old?: KubeObject;
}

export interface Decision {
  refusals: string[];
  warnings: string[];
}

const API_VERSION = 'admission.k8s.io/v1';
const JUDGED_SUBRESOURCES = ['', 'ephemeralcontainers'];
const MOST_LINES = 6;
// Past 4096 characters in all, the API server cuts each warning to 256.
const LONGEST_LINE = 560;

/** Undefined if the body is no AdmissionReview. */
export function parseRequest(body: Buffer): Request | undefined {
  let review: unknown;
  try {
    review = JSON.parse(body.toString());
  } catch {
    return undefined;
  }
  const request = fieldsAt(review, 'request');
  const uid = stringAt(request, 'uid');
  if (!uid || stringAt(review, 'apiVersion') !== API_VERSION) return undefined;
  const objectAt = (key: string): KubeObject | undefined => {
    const value = at(request, key);
    if (!hasKind(value) || !JUDGED_SUBRESOURCES.includes(stringAt(request, 'subResource') ?? '')) return undefined;
    const name = stringAt(value, 'metadata', 'name') ?? stringAt(value, 'metadata', 'generateName') ?? '';
    // The request's namespace is the one that the user was authorised for.
    const namespace = stringAt(request, 'namespace') || stringAt(value, 'metadata', 'namespace');
    return { ...value, metadata: { ...fieldsAt(value, 'metadata'), name, namespace } };
  };
  const user = stringAt(request, 'userInfo', 'username') ?? '';
  return { uid, user, dryRun: request.dryRun === true, object: objectAt('object'), old: objectAt('oldObject') };
}

export function responseTo({ uid }: Request, { refusals, warnings }: Decision): unknown {
  const allowed = refusals.length === 0;
  const status = allowed ? undefined : { code: 403, reason: 'Forbidden', message: lines(refusals).join('\n') };
  return {
    apiVersion: API_VERSION,
    kind: 'AdmissionReview',
    response: { uid, allowed, status, ...(warnings.length > 0 && { warnings: lines(warnings) }) },
  };
}

/** A warning travels in a header, and is dropped if it holds a control character. */
function lines(texts: readonly string[]): string[] {
  const shown = texts.slice(0, MOST_LINES).map((text) => {
    const line = text.replace(/[\p{C}\s]+/gu, ' ');
    return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE - 1).replace(/\p{Cs}$/u, '')}…` : line;
  });
  const more = texts.length - shown.length;
  return more > 0 ? [...shown, `And ${counted(more, 'more such finding')}.`] : shown;
}
