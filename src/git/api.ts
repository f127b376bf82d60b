import { HttpClient, type HttpRequest, jsonOf } from '../net/http.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { proxyFor } from '../system/proxy.js';
import { at } from '../system/shape.js';
import type { GitAccess } from './access.js';
import type { RepositoryUrl } from './url.js';

const http = new HttpClient({ timeout: 120_000 });

/** GitHub's API for a repository: on its own host, or beside it for github.com and data-residency hosts. */
export function gitHubApiOf(url: RepositoryUrl): string {
  const host = url.hostname.replace(/^(ssh|www)\.(?=github\.com$)/, '');
  return host === 'github.com' || host.endsWith('.ghe.com') ? `https://api.${host}` : `${webOriginOf(url)}/api/v3`;
}

export function webOriginOf({ protocol, host, hostname }: RepositoryUrl): string {
  return protocol.startsWith('http') ? `${protocol}://${host}` : `https://${hostname}`;
}

/**
 * A request to a git host's API or a token service, with the repository's TLS and proxy settings. Gives the JSON of a
 * successful reply. `purpose` completes "cannot ...".
 */
export async function callApi(purpose: string, request: HttpRequest, access: GitAccess): Promise<unknown> {
  const { ca, insecure, clientCertificate, proxy, noProxy } = access;
  const url = new URL(request.url);
  const response = await http.request({
    ...request,
    tls: { ca, insecure, ...clientCertificate },
    proxy: proxy && noProxy ? proxyFor(url, { HTTPS_PROXY: proxy, HTTP_PROXY: proxy, NO_PROXY: noProxy }) : proxy,
  });
  const { status, headers } = response;
  const reply = jsonOf(response);
  if (status < 300 && reply !== undefined) return reply;

  const details = ['message', 'errors', 'error', 'error_description'].flatMap((key) => at(reply, key) ?? []);
  const said = details.map((detail) => (typeof detail === 'string' ? detail : JSON.stringify(detail))).join('; ');
  const secret = request.headers?.authorization?.split(' ').at(-1);
  const shown = status < 300 ? 'its reply is not JSON' : (secret ? said.replaceAll(secret, '***') : said).slice(0, 500);
  const message = `cannot ${purpose}: ${url.host} answered ${status}${shown && `: ${shown}`}`;
  const limited = status === 429 || headers['retry-after'] !== undefined || headers['x-ratelimit-remaining'] === '0';
  throw status < 300 || status >= 500 || limited ? new UnavailableError(message) : new InputError(message);
}
