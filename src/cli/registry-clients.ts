// Apart from the flags, so that an offline check loads none of this.
import { existsSync } from 'node:fs';
import { Trust } from '../gate/cosign/trust.js';
import { readCaFile } from '../net/connections.js';
import { RegistryClient } from '../registry/client.js';
import { CredentialForms, type FormOptions } from '../registry/credentials/forms.js';
import { readRegistriesConf } from '../registry/registries-conf.js';
import { InputError } from '../system/errors.js';
import { cacheDirFrom, type RegistryFlags } from './registry-flags.js';

/** Where argocd-image-updater's Deployment mounts it, if its ConfigMap has one. */
const MOUNTED_CONF = '/app/config/registries.conf';

/** @throws InputError */
export function registryFrom(
  flags: RegistryFlags,
  { readSecret }: Pick<FormOptions, 'readSecret'> = {},
): RegistryClient {
  if (flags.registryTimeout === 0) throw new InputError('--registry-timeout must be more than 0');
  if (flags.registryConcurrency === 0) throw new InputError('--registry-concurrency must be at least 1');
  for (const file of flags.registryCa ?? []) readCaFile(file);
  const conf = registriesConfOf(flags);
  return new RegistryClient({
    endpoints: conf ? readRegistriesConf(conf, new CredentialForms({ readSecret })) : [],
    caFiles: flags.registryCa,
    timeout: flags.registryTimeout,
    concurrency: flags.registryConcurrency,
    cacheDir: cacheDirFrom(flags),
    tagMemory: flags.tagMemory,
  });
}

export function registriesConfOf({ registriesConfPath: conf = MOUNTED_CONF }: RegistryFlags): string | undefined {
  return conf !== '' && (conf !== MOUNTED_CONF || existsSync(conf)) ? conf : undefined;
}

/** @throws InputError */
export function trustFrom(flags: RegistryFlags): Trust {
  const { trustedRoot: file, tufMirror, tufRoot } = flags;
  if (file && (tufMirror || tufRoot)) throw new InputError('give either --trusted-root or a TUF repository, not both');
  if (tufMirror && !URL.canParse(tufMirror)) throw new InputError('--tuf-mirror must be a URL');
  return new Trust({ file, tufMirror, tufRoot, cacheDir: cacheDirFrom(flags) });
}
