// From the `update` job's flags to its settings. Each round reads the files that they name again.
import type { KubeClient } from '../kube/client.js';
import { SECRETS } from '../kube/resources.js';
import { loadPolicies } from '../gate/policies.js';
import { matchesWildcard } from '../patterns/wildcard.js';
import { CredentialForms } from '../registry/credentials/forms.js';
import type { Endpoint } from '../registry/endpoints.js';
import { readRegistriesConf } from '../registry/registries-conf.js';
import type { Target } from '../registry/types.js';
import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { readTextFile } from '../system/text-file.js';
import type { Settings } from '../update/controller/settings.js';
import { registriesConfOf, registryFrom } from './registry-clients.js';
import { updaterFrom } from './update-flags.js';
import type { UpdateJobFlags } from './updater-flags.js';
import { webhookSettings } from './updater-flags-webhook.js';

/** @throws InputError for a flag or a file that is wrong at the start */
export async function updateJobSettings(flags: UpdateJobFlags): Promise<(log: Log) => Settings> {
  const { watchNamespaces: namespaces = [], lendRegistryCredentials: lent = [], maxChanges } = flags;
  const registry = registryFrom(flags);
  const where = { live: true, git: 'push', ignoresDestinations: !flags.clusterPolicies } as const;
  await updaterFrom(flags, { ...where, registry });
  await loadPolicies({ paths: flags.policy?.filter((path) => path !== 'cluster') ?? [] });
  const webhook = webhookSettings(flags);
  const usesOwnCredentials = ({ registry: host, path }: Target): boolean =>
    lent.some((pattern) => matchesWildcard(pattern, pattern.includes('/') ? `${host}/${path}` : host));

  return (log) => {
    const conf = new FollowedConf(flags, log);
    return {
      shard: {
        argocdNamespace: flags.argocdNamespace,
        namespaces: namespaces.length === 0 || namespaces.includes('*') ? undefined : namespaces,
        labelSelector: flags.matchApplicationLabel || undefined,
        names: flags.matchApplicationName,
      },
      async newUpdater({ cluster, unshared, renders, urgent }) {
        const fresh = registry.anew({ endpoints: conf.endpoints(unshared), usesOwnCredentials, urgent });
        return (await updaterFrom(flags, { ...where, cluster, renders, registry: fresh })).updater;
      },
      registry,
      render: flags.render,
      concurrency: flags.maxConcurrentApps,
      batchWait: flags.batchWait,
      maxChanges,
      events: !flags.disableKubeEvents,
      webhook,
      hasStandbys: flags.leaderElection && !flags.dryRun,
    };
  };
}

/** registries.conf. While its text stays the same, so do its credentials, until `credsexpire` or a refusal. */
class FollowedConf {
  private text?: string;
  private fault?: string;
  private cluster?: KubeClient;
  private last: readonly Endpoint[] = [];

  constructor(
    private readonly flags: UpdateJobFlags,
    private readonly log: Log,
  ) {}

  /** A file that has gone bad leaves the last good one in use. */
  endpoints(cluster: KubeClient): readonly Endpoint[] {
    this.cluster = cluster;
    const file = registriesConfOf(this.flags);
    try {
      const text = file ? readTextFile(file).text : '';
      if (text !== this.text) {
        const readSecret = async (namespace: string, name: string): Promise<unknown> =>
          this.cluster?.get(SECRETS, { namespace, name });
        this.last = file ? readRegistriesConf(file, new CredentialForms({ readSecret })) : [];
        if (this.text !== undefined) this.log.info('read registries.conf again', { file });
      }
      [this.text, this.fault] = [text, undefined];
    } catch (error) {
      if (this.text === undefined) throw error;
      if (this.fault !== messageOf(error))
        this.log.error('registries.conf is not usable; the last good one stays', { error: messageOf(error) });
      this.fault = messageOf(error);
    }
    return this.last;
  }
}
