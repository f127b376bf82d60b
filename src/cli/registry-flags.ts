import { isAbsolute, join } from 'node:path';
import { type Command, Option } from 'commander';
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

/** Undefined where there is no home to keep one in, or the flag is empty. */
export function cacheDirFrom({ cacheDir }: RegistryFlags): string | undefined {
  if (cacheDir !== undefined) return cacheDir || undefined;
  const { XDG_CACHE_HOME, LOCALAPPDATA, HOME } = process.env;
  const base = [XDG_CACHE_HOME, LOCALAPPDATA, HOME && join(HOME, '.cache')].find((path) => path && isAbsolute(path));
  return base && join(base, 'lockstep');
}
