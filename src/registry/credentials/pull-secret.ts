import { InputError } from '../../system/errors.js';
import { type Fields, fieldsAt, stringAt } from '../../system/shape.js';
import { decodeText } from '../../system/text-file.js';
import { digestOf } from '../manifest.js';
import type { CredentialSource } from '../types.js';
import { credentialsFor, parseConfig } from './auths.js';

/** The logins of a Secret of type `dockerconfigjson` or `dockercfg`, from a cluster or from a manifest. */
export function pullSecretCredentials(secret: unknown): CredentialSource {
  const content = ['data', 'stringData'].map((field) => fieldsAt(secret, field));
  return {
    id: digestOf(JSON.stringify(content)),
    load: (target) => new Promise((resolve) => resolve(credentialsFor(authsOf(secret), target))),
  };
}

/** @throws InputError */
export function authsOf(secret: unknown): Fields {
  const name = `Secret ${stringAt(secret, 'metadata', 'name') ?? ''}`.trim();
  const [current, legacy] = [secretText(secret, '.dockerconfigjson'), secretText(secret, '.dockercfg')];
  if (current !== undefined) return fieldsAt(parseConfig(current, `.dockerconfigjson of ${name}`), 'auths');
  if (legacy !== undefined) return parseConfig(legacy, `.dockercfg of ${name}`);
  throw new InputError(`${name} has no key .dockerconfigjson`);
}

export function secretText(secret: unknown, key: string): string | undefined {
  const [plain, encoded] = [stringAt(secret, 'stringData', key), stringAt(secret, 'data', key)];
  return plain ?? (encoded && decodeText(Buffer.from(encoded, 'base64'), key).text);
}
