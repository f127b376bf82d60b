import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { type Command, Option } from 'commander';
import { Trust } from '../gate/cosign/trust.js';
import { readCaFile } from '../net/connections.js';
import { RegistryClient } from '../registry/client.js';
import { CredentialForms, type FormOptions } from '../registry/credentials/forms.js';
import { readRegistriesConf } from '../registry/registries-conf.js';
import { InputError } from '../system/errors.js';
import { duration, repeatable, wholeNumber } from './options.js';

export interface RegistryFlags {
  registriesConfPath?: string;
  registryCa?: string[];
  registryTimeout?: number;
  registryConcurrency?: number;
  cacheDir?: string;
  tagMemory?: number;
  trustedRoot?: string;
  tufMirror?: string;
  tufRoot?: string;
}

/** Where argocd-image-updater's Deployment mounts it, if its ConfigMap has one. */
const MOUNTED_CONF = '/app/config/registries.conf';

export function withRegistryFlags(command: Command): Command {
  return command
    .option('--registries-conf-path <file>', "argocd-image-updater's registries.conf")
    .option('--registry-ca <file>', 'more certificate authorities to trust, as PEM (repeatable)', repeatable)
    .option('--registry-timeout <duration>', 'the limit for one request to a registry (default: 30s)', duration)
    .option('--registry-concurrency <count>', 'requests at a time to one registry (default: 8)', wholeNumber)
    .addOption(new Option('--cache-dir <folder>', 'what is kept between runs').env('LOCKSTEP_CACHE_DIR'))
    .option('--tag-memory <duration>', 'how long newest-build trusts where a tag pointed (default: 1d)', duration)
    .option('--trusted-root <file>', "Sigstore's trusted_root.json, in place of fetching it by TUF")
    .option('--tuf-mirror <url>', 'the TUF repository of a private Sigstore')
    .option('--tuf-root <file>', "that repository's first root.json");
}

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

/** Undefined where there is no home to keep one in, or the flag is empty. */
export function cacheDirFrom({ cacheDir }: RegistryFlags): string | undefined {
  if (cacheDir !== undefined) return cacheDir || undefined;
  const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env;
  const base = [XDG_CACHE_HOME, LOCALAPPDATA, HOME && join(HOME, '.cache')].find((path) => path && isAbsolute(path));
  return base && join(base, 'lockstep');
}
