import type { HttpClient } from '../../net/http.js';
import { codeOf, InputError, messageOf, UnavailableError } from '../../system/errors.js';
import type { CredentialSource } from '../types.js';
import { type Loaded, Reloading } from './reloading.js';

interface Cloud {
  name: string;
  /** Only names that the cloud itself serves: whoever answers there is handed a token of Lockstep's identity. */
  hosts: RegExp;
  /** Without one of these variables there is no identity, and an SDK would wait for a metadata service in vain. */
  variables: string[];
  sdk: string;
  signIn: (host: string, http: HttpClient) => Promise<Loaded>;
}

const CLOUDS: Cloud[] = [
  {
    name: 'ECR',
    hosts:
      /^\d{12}\.(?:dkr\.ecr(?:-fips)?\.[a-z]{2}(?:-[a-z]+)+-\d\.amazonaws\.com(?:\.cn)?|dkr-ecr(?:-fips)?\.[a-z]{2}(?:-[a-z]+)+-\d\.on\.aws)$/,
    variables: [
      'AWS_WEB_IDENTITY_TOKEN_FILE',
      'AWS_CONTAINER_CREDENTIALS_FULL_URI',
      'AWS_CONTAINER_CREDENTIALS_RELATIVE_URI',
      'AWS_ACCESS_KEY_ID',
      'AWS_PROFILE',
      'AWS_REGION',
    ],
    sdk: '@aws-sdk/client-ecr',
    signIn: async (host) => (await import('./ecr.js')).signInToEcr(host),
  },
  {
    name: 'Artifact Registry',
    hosts: /^(?:(?:[a-z]+\.)?gcr\.io|[a-z][a-z0-9-]*-docker\.pkg\.dev)$/,
    // GKE marks a pod's identity with no variable of its own.
    variables: ['GOOGLE_APPLICATION_CREDENTIALS', 'GCE_METADATA_HOST', 'KUBERNETES_SERVICE_HOST'],
    sdk: 'google-auth-library',
    signIn: async () => (await import('./google.js')).signInToGoogle(),
  },
  {
    name: 'ACR',
    hosts: /^[a-z0-9][a-z0-9-]*(?:\.[a-z0-9]+\.geo)?\.azurecr\.(?:io|cn|us)$/,
    variables: ['AZURE_FEDERATED_TOKEN_FILE', 'AZURE_CLIENT_ID'],
    sdk: '@azure/identity',
    signIn: async (host, http) => (await import('./acr.js')).signInToAcr(host, http),
  },
];

const SIGN_IN_TIMEOUT = 60_000;

/** Signs in to a cloud's registry as the process's own identity. An SDK is loaded only then. */
export function cloudCredentials(http: HttpClient, env: NodeJS.ProcessEnv): CredentialSource {
  const loaded = new Reloading();
  return {
    async load({ apiHost }, refused) {
      const cloud = CLOUDS.find(({ hosts }) => hosts.test(apiHost));
      if (!cloud?.variables.some((name) => env[name])) return [];
      return loaded.get(apiHost, refused, () => signIn(cloud, apiHost, http));
    },
  };
}

async function signIn(cloud: Cloud, host: string, http: HttpClient): Promise<Loaded> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error('it took over a minute')), SIGN_IN_TIMEOUT);
  });
  try {
    return await Promise.race([cloud.signIn(host, http), late]);
  } catch (error) {
    if (codeOf(error)?.endsWith('MODULE_NOT_FOUND')) {
      throw new InputError(`signing in to ${cloud.name} needs the optional package ${cloud.sdk}`);
    }
    throw new UnavailableError(`signing in to ${cloud.name} failed: ${messageOf(error).split('\n')[0]?.slice(0, 300)}`);
  } finally {
    clearTimeout(timer);
  }
}
