import type { GitAccess, GitLogin } from '../../git/access.js';
import type { KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import { decodeText } from '../../system/text-file.js';
import { keysOf, valueOf } from '../../workloads/values.js';

/** A repository Secret's keys that are not empty, as text. */
export type SecretFields = Partial<Record<string, string>>;

const LOGIN_KEYS = [
  'username',
  'password',
  'bearerToken',
  'sshPrivateKey',
  'tlsClientCertData',
  'githubAppPrivateKey',
  'gcpServiceAccountKey',
];

export function fieldsOf(secret: KubeObject): SecretFields {
  const text = (bytes: Buffer = Buffer.alloc(0)): string => {
    try {
      return decodeText(bytes, secret.metadata.name).text;
    } catch {
      // One damaged Secret must not take away the others' credentials.
      return bytes.toString();
    }
  };
  const entries = keysOf(secret).map((key) => [key, text(valueOf(secret, key))] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== ''));
}

export function hasLogin(fields: SecretFields): boolean {
  return LOGIN_KEYS.some((key) => fields[key]);
}

/** As Go reads a boolean. */
export function isSet(value = ''): boolean {
  return /^(1|t|true)$/i.test(value.trim());
}

export function isSsh(url: string): boolean {
  return /^(ssh:\/\/|[^/:]+:(?!\/\/))/i.test(url.trim());
}

export function accessOf(fields: SecretFields, url: string): GitAccess {
  const { tlsClientCertData: cert, tlsClientCertKey: key } = fields;
  if (!cert !== !key)
    throw new InputError('a repository Secret has only one of tlsClientCertData and tlsClientCertKey');
  const { sshPrivateKey: privateKey } = fields;
  return {
    login: isSsh(url) ? (privateKey ? { kind: 'ssh', privateKey } : undefined) : httpLoginOf(fields),
    clientCertificate: cert && key ? { cert, key } : undefined,
    proxy: fields.proxy?.trim(),
    noProxy: fields.noProxy?.trim(),
    insecure: isSet(fields.insecure) || isSet(fields.insecureIgnoreHostKey),
  };
}

function httpLoginOf(fields: SecretFields): GitLogin | undefined {
  const { username = '', password, bearerToken, githubAppPrivateKey, gcpServiceAccountKey } = fields;
  if (bearerToken) return { kind: 'bearer', token: bearerToken };
  if (password) return { kind: 'password', username, password, forceBasic: isSet(fields.forceHttpBasicAuth) };
  if (githubAppPrivateKey) {
    const [appId = '', installationId] = [fields.githubAppID?.trim(), fields.githubAppInstallationID?.trim()];
    if (!/^\d+$/.test(appId) || !/^\d*$/.test(installationId ?? '')) {
      throw new InputError("a repository Secret's githubAppID and githubAppInstallationID must be numbers");
    }
    return {
      kind: 'github-app',
      appId,
      installationId: Number(installationId) ? installationId : undefined,
      privateKey: githubAppPrivateKey,
      apiUrl: fields.githubAppEnterpriseBaseUrl?.trim(),
    };
  }
  if (gcpServiceAccountKey) return { kind: 'google', serviceAccountKey: gcpServiceAccountKey };
  if (isSet(fields.useAzureWorkloadIdentity) || fields.azureServicePrincipalClientSecret) {
    throw new InputError('signing in to a repository through Azure is not supported; use a token or an SSH key');
  }
  return undefined;
}
