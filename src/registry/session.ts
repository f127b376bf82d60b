import type { HttpResponse } from '../net/http.js';
import type { Challenge } from './challenge.js';
import { failureIn, isExpected, RegistryError } from './failure.js';
import type { HostRequest } from './host.js';
import type { SignIn } from './sign-in.js';
import type { Credential, CredentialSource, Target } from './types.js';

/** The place of an attempt without credentials among the sources. */
export const ANONYMOUS = 'anonymous';
export type Source = CredentialSource | typeof ANONYMOUS;

/** What one request has met so far. */
interface Trial {
  request: HostRequest;
  refused: Set<string>;
  refusal?: HttpResponse;
  sentBare?: boolean;
  /** Why sources gave no credentials. */
  problems: string[];
}

/** Requests to one repository with one list of credential sources, which are read only if the registry asks. */
export class Session {
  /** This repository's own, where it differs from the host's. */
  private challenge?: Challenge;
  /** Credentials that were refused where later ones worked. */
  private readonly outdone = new Set<string>();

  constructor(
    private readonly signIn: SignIn,
    readonly target: Target,
    private readonly sources: readonly Source[],
    private readonly urgent = false,
  ) {}

  /** Any reply but 401. */
  async send(asked: HostRequest): Promise<HttpResponse> {
    const request = { ...asked, urgent: this.urgent };
    const { host } = this.signIn;
    if (request.url instanceof URL && request.url.origin !== host.base.origin) return host.send(request);

    const trial: Trial = { request, refused: new Set(), problems: [] };
    const bare = await this.signIn.unlessChallenged(request);
    if (bare) {
      if (![401, 403, 404].includes(bare.status)) return bare;
      this.challenge ??= this.signIn.challengeIn(bare);
      if (!this.signIn.challenge && (await this.hasCredentials())) await this.signIn.askRoot();
      if (!this.signIn.challenge && bare.status !== 401) return bare;
      trial.refusal = bare;
      trial.sentBare = true;
    }
    for (const source of this.sources) {
      const response = await (source === ANONYMOUS
        ? this.attemptAnonymously(trial)
        : this.attemptSource(trial, source));
      if (!response) continue;
      for (const name of trial.refused) this.outdone.add(name);
      return response;
    }
    if (trial.refusal) return this.giveUp(trial, trial.refusal);
    // What worked earlier is gone, so all that it outdid gets another try.
    if (this.outdone.size === 0) throw new RegistryError('unknown', `${host.base.host} could not be signed in to`);
    this.outdone.clear();
    return this.send(request);
  }

  private async hasCredentials(): Promise<boolean> {
    const problems: string[] = [];
    for (const source of this.sources) {
      if (source === ANONYMOUS) break;
      if ((await this.load(source, problems)).length > 0) return true;
    }
    return problems.length > 0;
  }

  /** After credentials have failed, a 404 may only be how the registry hides what is private. */
  private async attemptAnonymously(trial: Trial): Promise<HttpResponse | undefined> {
    const response = await this.attempt(trial);
    if (response?.status !== 404 || trial.refused.size + trial.problems.length === 0) return response;
    const request = { url: `./${this.target.path}/tags/list?n=1` };
    if ((await this.attempt({ request, refused: new Set(), problems: [] }))?.status === 200) return response;
    trial.refusal ??= response;
    return undefined;
  }

  private async attemptSource(trial: Trial, source: CredentialSource): Promise<HttpResponse | undefined> {
    const credentials = await this.load(source, trial.problems);
    if (credentials.length === 0) return undefined;
    const before = trial.refused.size;
    const response = await this.attemptEach(trial, credentials);
    if (response || trial.refused.size === before) return response;
    // They may have been rotated since they were read.
    return this.attemptEach(trial, await this.load(source, trial.problems, credentials));
  }

  private async attemptEach(trial: Trial, credentials: readonly Credential[]): Promise<HttpResponse | undefined> {
    for (const credential of credentials) {
      const response = await this.attempt(trial, credential);
      if (response) return response;
    }
    return undefined;
  }

  /** Undefined if the credential is refused. */
  private async attempt(trial: Trial, credential?: Credential): Promise<HttpResponse | undefined> {
    const name = JSON.stringify(credential ?? ANONYMOUS);
    if (trial.refused.has(name) || this.outdone.has(name)) return undefined;
    for (let renewed = false; ; renewed = true) {
      const challenge = this.challenge ?? this.signIn.challenge;
      if (!challenge) return undefined;
      const grant = await this.signIn.grant(challenge, this.target.path, credential);
      if ('refusal' in grant) {
        trial.refusal = { ...grant.refusal, status: 401, url: this.signIn.host.base };
        break;
      }
      const { authorization, discard } = grant;
      if (!authorization && trial.sentBare) break;
      const headers = { ...trial.request.headers, ...(authorization && { authorization }) };
      const response = await this.signIn.host.send({ ...trial.request, headers });
      if (response.status !== 401 && response.status !== 403) return response;
      trial.refusal = response;
      // A token may be revoked before its time, and a repository may have a token service of its own.
      this.challenge = this.signIn.challengeIn(response) ?? this.challenge;
      const changed = (this.challenge ?? challenge).scheme !== challenge.scheme;
      if (renewed || response.status === 403 || !(discard || changed)) break;
      discard?.();
    }
    trial.refused.add(name);
    return undefined;
  }

  private async load(
    source: CredentialSource,
    problems: string[],
    refused?: readonly Credential[],
  ): Promise<readonly Credential[]> {
    try {
      return await source.load(this.target, refused);
    } catch (error) {
      if (!isExpected(error)) throw error;
      problems.push(error.message);
      return [];
    }
  }

  private giveUp({ problems, refused }: Trial, refusal: HttpResponse): HttpResponse {
    const { apiHost } = this.target;
    if (problems.length > 0) {
      throw new RegistryError(
        'unknown',
        `${apiHost} wants credentials, which could not be read: ${problems.join('; ')}`,
      );
    }
    if (refusal.url.origin !== this.signIn.host.base.origin && refusal.status !== 404) {
      throw new RegistryError('unknown', `${apiHost} redirects to ${refusal.url.host}, which refuses access`);
    }
    if (refusal.status !== 401) return refusal;
    const tried = [...refused].some((name) => name !== JSON.stringify(ANONYMOUS));
    const { status, message } = failureIn(refusal);
    throw new RegistryError(
      status,
      `${message}; ${tried ? 'the credentials were refused' : 'no credentials were found'}`,
    );
  }
}
