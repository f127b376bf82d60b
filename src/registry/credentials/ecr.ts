import { ECRClient, GetAuthorizationTokenCommand } from '@aws-sdk/client-ecr';
import { splitLogin } from './auths.js';
import type { Loaded } from './reloading.js';

export async function signInToEcr(host: string): Promise<Loaded> {
  const region = /ecr(?:-fips)?\.([^.]+)\./.exec(host)?.[1];
  const client = new ECRClient({ region, ...(host.includes('ecr-fips.') && { useFipsEndpoint: true }) });
  try {
    const [data] = (await client.send(new GetAuthorizationTokenCommand({}))).authorizationData ?? [];
    const credential = splitLogin(Buffer.from(data?.authorizationToken ?? '', 'base64').toString());
    if (!credential) throw new Error('the reply holds no token');
    return { credentials: [credential], lifetime: data?.expiresAt && (data.expiresAt.getTime() - Date.now()) * 0.9 };
  } finally {
    client.destroy();
  }
}
