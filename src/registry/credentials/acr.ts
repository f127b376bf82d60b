import { DefaultAzureCredential, WorkloadIdentityCredential } from '@azure/identity';
import { type HttpClient, jsonOf } from '../../net/http.js';
import { stringAt } from '../../system/shape.js';
import type { Loaded } from './reloading.js';

/** A token for this audience opens registries only, not the rest of Azure. */
const SCOPE = 'https://containerregistry.azure.net/.default';
/** ACR's refresh tokens last three hours. */
const LIFETIME = 2 * 3_600_000;

export async function signInToAcr(host: string, http: HttpClient): Promise<Loaded> {
  // The platform names the authority, so there is no need to ask Microsoft's public cloud about it.
  const identity = process.env.AZURE_FEDERATED_TOKEN_FILE
    ? new WorkloadIdentityCredential({ disableInstanceDiscovery: true })
    : new DefaultAzureCredential();
  const { token } = await identity.getToken(SCOPE);
  const response = await http.request({
    url: `https://${host}/oauth2/exchange`,
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: new URLSearchParams({ grant_type: 'access_token', service: host, access_token: token }).toString(),
  });
  const identityToken = stringAt(jsonOf(response), 'refresh_token');
  if (response.status !== 200 || !identityToken) throw new Error(`${host} refused the identity (${response.status})`);
  return { credentials: [{ identityToken }], lifetime: LIFETIME };
}
