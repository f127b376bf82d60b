import { type HttpResponse, jsonOf } from '../net/http.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { stringAt } from '../system/shape.js';
import type { Answer, Failure } from './types.js';

/** A `Failure` on its way to the client's edge. */
export class RegistryError extends UnavailableError {
  constructor(
    readonly status: Failure['status'],
    reason: string,
  ) {
    super(reason);
  }
}

export async function answered<Found>(work: () => Promise<Found>): Promise<Answer<Found>> {
  try {
    return { status: 'found', ...(await work()) };
  } catch (error) {
    if (!isExpected(error)) throw error;
    return { status: error instanceof RegistryError ? error.status : 'unknown', reason: error.message };
  }
}

export function isExpected(error: unknown): error is UnavailableError | InputError {
  return error instanceof UnavailableError || error instanceof InputError;
}

/** What a reply other than 200 means. */
export function failureIn(response: HttpResponse): RegistryError {
  const { status, url } = response;
  const [code, message] = ['code', 'message'].map((key) => stringAt(jsonOf(response), 'errors', 0, key));
  if (status === 404) return new RegistryError('missing', `${url.host} does not have it`);
  if (status === 412 || status === 451 || code === 'PROJECTPOLICYVIOLATION') {
    const detail = message ? `: ${message.slice(0, 300)}` : '';
    return new RegistryError('blocked', `it is blocked by the policy of ${url.host}${detail}`);
  }
  if (status === 401 || status === 403) {
    return new RegistryError('denied', `${url.host} refuses access (${status}), so it is missing or private`);
  }
  if (status === 429) return new RegistryError('unknown', `${url.host} is limiting requests (429)`);
  return new RegistryError('unknown', `${url.host} answered ${status}${code ? ` ${code.slice(0, 40)}` : ''}`);
}

/** For what another reply has promised: its absence is a fault of the registry, not a missing image. */
export async function promised<Result>(what: string, work: Promise<Result>): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof RegistryError) || error.status === 'unknown' || error.status === 'blocked') throw error;
    throw new RegistryError('unknown', `${what} could not be read: ${error.message}`);
  }
}
