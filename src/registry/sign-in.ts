import { type HttpResponse, jsonOf, mayLeadTo } from '../net/http.js';
import { numberAt, stringAt } from '../system/shape.js';
import { type Challenge, parseChallenge } from './challenge.js';
import { failureIn, RegistryError } from './failure.js';
import type { Host, HostRequest } from './host.js';
import type { Credential } from './types.js';

type Bearer = Extract<Challenge, { scheme: 'bearer' }>;

/** An `Authorization` header, or the token service's refusal. */
type Grant = { authorization?: string; discard?: () => void } | { refusal: HttpResponse };

/** How one host wants callers to sign in, and the tokens that it has issued. */
export class SignIn {
  /** Learned from the first 401, so that no other repository pays for one. */
  challenge?: Challenge;
  private firstContact?: Promise<unknown>;
  private rootAsked?: Promise<unknown>;
  private readonly tokens = new Map<string, { grant: Promise<Grant>; expires: number }>();

  constructor(readonly host: Host) {}

  /** Sends without credentials, unless the host is known to want a sign-in. The very first request goes alone. */
  async unlessChallenged(request: HostRequest): Promise<HttpResponse | undefined> {
    if (!this.firstContact) {
      const reply = this.sendBare(request);
      this.firstContact = reply.catch(() => (this.firstContact = undefined));
      return reply;
    }
    await this.firstContact;
    return this.challenge ? undefined : this.sendBare(request);
  }

  /** Some registries hide a private repository behind 404 or 403, and challenge only at the API's root. */
  async askRoot(): Promise<void> {
    await (this.rootAsked ??= this.sendBare({ url: '' }).catch((error: unknown) => {
      this.rootAsked = undefined;
      throw error;
    }));
  }

  /** A challenge from where a redirect ended is not the registry's, and must not get its credentials. */
  challengeIn({ status, url, headers }: HttpResponse): Challenge | undefined {
    if (status !== 401 || url.origin !== this.host.base.origin) return undefined;
    return parseChallenge(headers['www-authenticate']);
  }

  async grant(challenge: Challenge, path: string, credential?: Credential): Promise<Grant> {
    if (credential && 'bearerToken' in credential) return { authorization: `Bearer ${credential.bearerToken}` };
    if (challenge.scheme === 'basic') return { authorization: basic(credential) };

    const scope = challenge.scope ?? `repository:${path}:pull`;
    const key = JSON.stringify([challenge.realm, challenge.service, scope, credential]);
    const known = this.tokens.get(key);
    if (known && known.expires > Date.now()) return known.grant;

    const discard = (): void => void (this.tokens.get(key) === entry && this.tokens.delete(key));
    const issue = async (): Promise<Grant> => {
      const response = await this.host.send(tokenRequest({ ...challenge, scope }, this.host.base, credential));
      if ([400, 401, 403].includes(response.status)) return { refusal: response };
      const { token, seconds } = tokenIn(response);
      entry.expires = Date.now() + seconds * 900;
      return { authorization: `Bearer ${token}`, discard };
    };
    const entry = { grant: issue(), expires: Infinity };
    this.tokens.set(key, entry);
    try {
      return await entry.grant;
    } finally {
      if (entry.expires === Infinity) discard();
    }
  }

  dropExpiredTokens(): void {
    for (const [key, { expires }] of this.tokens) if (expires <= Date.now()) this.tokens.delete(key);
  }

  private async sendBare(request: HostRequest): Promise<HttpResponse> {
    const response = await this.host.send(request);
    const challenge = this.challengeIn(response);
    if (challenge) this.challenge = challenge.scheme === 'bearer' ? { ...challenge, scope: undefined } : challenge;
    return response;
  }
}

function basic(credential?: Credential): string | undefined {
  if (!credential || !('password' in credential)) return undefined;
  return `Basic ${Buffer.from(`${credential.username}:${credential.password}`).toString('base64')}`;
}

function tokenRequest({ realm, service, scope = '' }: Bearer, base: URL, credential?: Credential): HostRequest {
  const url = URL.canParse(realm, base.href) ? new URL(realm, base) : undefined;
  if (!url || !mayLeadTo(base, url)) {
    throw new RegistryError('unknown', `${base.host} names a token service that is not safe to sign in to`);
  }
  if (credential && 'identityToken' in credential) {
    const form = { grant_type: 'refresh_token', refresh_token: credential.identityToken, client_id: 'lockstep' };
    const body = new URLSearchParams({ ...form, ...(service && { service }), scope }).toString();
    return { url, method: 'POST', headers: { 'content-type': 'application/x-www-form-urlencoded' }, body };
  }
  if (service) url.searchParams.set('service', service);
  for (const one of scope.split(' ')) url.searchParams.append('scope', one);
  const authorization = basic(credential);
  return { url, headers: authorization ? { authorization } : {} };
}

function tokenIn(response: HttpResponse): { token: string; seconds: number } {
  const reply = jsonOf(response);
  if (stringAt(reply, 'errors', 0, 'code') === 'NAME_UNKNOWN') throw failureIn(response);
  const token = stringAt(reply, 'token') || stringAt(reply, 'access_token');
  if (response.status !== 200 || !token || /[^ -~]/.test(token)) {
    throw new RegistryError('unknown', `the token service at ${response.url.host} gave no token (${response.status})`);
  }
  return { token, seconds: numberAt(reply, 'expires_in') || 60 };
}
