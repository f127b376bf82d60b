// Both services swap a signed JWT for a token, which takes a few lines of node:crypto. Their SDKs take 40 to 70 ms to
// load, and would not use the repository's CA and proxy.
import { sign } from 'node:crypto';
import { jsonOf } from '../net/http.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { numberAt, stringAt } from '../system/shape.js';
import type { GitAccess, GitHubApp } from './access.js';
import { callApi, gitHubApiOf } from './api.js';
import type { RepositoryUrl } from './url.js';

export interface Token {
  username: string;
  password: string;
  expires: number;
}

export async function gitHubAppToken(app: GitHubApp, url: RepositoryUrl, access: GitAccess): Promise<Token> {
  const api = checkedUrl(app.apiUrl ?? gitHubApiOf(url), 'githubAppEnterpriseBaseUrl').replace(/\/$/, '');
  const jwt = signedJwt({ iss: app.appId }, app.privateKey, 'the GitHub App');
  const headers = { authorization: `Bearer ${jwt}`, accept: 'application/vnd.github+json' };
  const ask = (method: string, path: string): Promise<unknown> =>
    callApi(`sign in as GitHub App ${app.appId}`, { method, url: api + path, headers }, access);
  const installation = app.installationId ?? numberAt(await ask('GET', `/repos/${url.path}/installation`), 'id');
  const reply = await ask('POST', `/app/installations/${installation}/access_tokens`);
  const expires = Date.parse(stringAt(reply, 'expires_at') ?? '') || 0;
  return { username: 'x-access-token', password: tokenIn(reply, 'token'), expires };
}

export async function googleToken(serviceAccountKey: string, { proxy, noProxy }: GitAccess): Promise<Token> {
  const key = jsonOf({ body: Buffer.from(serviceAccountKey.trim()) });
  const [username, privateKey] = [stringAt(key, 'client_email'), stringAt(key, 'private_key')];
  if (!username || !privateKey) throw new InputError("gcpServiceAccountKey is not a service account's JSON key");
  const url = checkedUrl(stringAt(key, 'token_uri') ?? 'https://oauth2.googleapis.com/token', 'token_uri');
  const claims = { iss: username, aud: url, scope: 'https://www.googleapis.com/auth/cloud-platform' };
  const body = new URLSearchParams({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: signedJwt(claims, privateKey, username),
  }).toString();
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  const reply = await callApi(`sign in as ${username}`, { method: 'POST', url, headers, body }, { proxy, noProxy });
  const expires = Date.now() + (numberAt(reply, 'expires_in') ?? 0) * 1000;
  return { username, password: tokenIn(reply, 'access_token'), expires };
}

function signedJwt(claims: Record<string, string>, privateKey: string, owner: string): string {
  // GitHub allows ten minutes, and its clock may be behind ours.
  const iat = Math.floor(Date.now() / 1000) - 60;
  const signed = [
    { alg: 'RS256', typ: 'JWT' },
    { ...claims, iat, exp: iat + 540 },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  try {
    return `${signed}.${sign('sha256', Buffer.from(signed), privateKey.trim()).toString('base64url')}`;
  } catch {
    throw new InputError(`the private key of ${owner} is not an RSA key in PEM form`);
  }
}

function checkedUrl(url: string, field: string): string {
  if (!/^https?:/.test(url) || !URL.canParse(url)) throw new InputError(`${field} is not an HTTP URL`);
  return url;
}

function tokenIn(reply: unknown, field: string): string {
  const token = stringAt(reply, field) ?? '';
  if (!/^[!-~]+$/.test(token)) throw new UnavailableError('the token service answered without a token');
  return token;
}
