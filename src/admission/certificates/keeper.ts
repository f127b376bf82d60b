import type { KubeClient } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import type { KubeObject } from '../../kube/objects.js';
import { resource, SECRETS } from '../../kube/resources.js';
import { UnavailableError } from '../../system/errors.js';
import type { Log } from '../../system/log.js';
import { fieldsAt, listAt, stringAt } from '../../system/shape.js';
import type { OwnCertificate } from '../settings.js';
import { formatGenerations, type Generation, isRenewalDue, parseGenerations, usable } from './generations.js';

const CONFIGURATIONS = resource('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', {
  namespaced: false,
});
const KEY = 'certificates.json';
const SETTLE_FOR = 60_000;
const ATTEMPTS = 5;

/**
 * Keeps the Secret and the caBundle current. Every replica does the same, and each write names the version that it
 * read, so of two that race one wins and the other reads again.
 */
export class CertificateKeeper {
  /** Since when each CA has been seen in the caBundle. */
  private trustedSince = new Map<string, number>();

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly options: OwnCertificate,
    private readonly log: Log,
    private readonly clock: () => number = Date.now,
  ) {}

  async reconcile(serve: (generation: Generation) => void, signal?: AbortSignal): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.once(serve, signal);
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  private async once(serve: (generation: Generation) => void, signal?: AbortSignal): Promise<void> {
    const { namespace, client, options } = this;
    // In this order, a bundle from an outdated Secret can never replace a newer one.
    const configuration = await client.get(CONFIGURATIONS, { name: options.configuration, signal });
    const secret = await client.get(SECRETS, { namespace, name: options.secret, signal });
    const stored = parseGenerations(Buffer.from(stringAt(secret, 'data', KEY) ?? '', 'base64').toString());
    const hosts = [...new Set(listAt(configuration, 'webhooks').flatMap(hostOf))];
    const generations = usable(stored, hosts, this.clock());

    if (!configuration || hosts.length === 0) {
      // Deleting the configuration is how the webhook is switched off. That must not hold up a rollout.
      if (generations[0]) serve(this.chosen(generations, generations[0]));
      throw new UnavailableError(`there is no ValidatingWebhookConfiguration ${options.configuration} with a webhook`);
    }
    if (isRenewalDue(generations, options.lifetime, this.clock())) {
      generations.push(await (await import('./issue.js')).issue(hosts, options.lifetime, this.clock()));
    }
    if (formatGenerations(generations) !== formatGenerations(stored)) await this.store(secret, generations, signal);
    await this.publish(configuration, generations, signal);
    if (generations[0]) serve(this.chosen(generations, generations[0]));
  }

  /** The newest whose CA every API server has had time to see. */
  private chosen(generations: readonly Generation[], oldest: Generation): Generation {
    const settled = this.clock() - Math.min(SETTLE_FOR, this.options.lifetime / 12);
    return generations.findLast(({ ca }) => (this.trustedSince.get(ca) ?? Infinity) <= settled) ?? oldest;
  }

  private async store(secret: KubeObject | undefined, generations: Generation[], signal?: AbortSignal): Promise<void> {
    const { namespace, options } = this;
    const data = { ...fieldsAt(secret, 'data'), [KEY]: Buffer.from(formatGenerations(generations)).toString('base64') };
    await (secret
      ? this.client.replace(SECRETS, { ...secret, data }, undefined, signal)
      : this.client.create(SECRETS, { namespace, signal }, { metadata: { name: options.secret }, data }));
    this.log.info('stored the certificates', { secret: `${namespace}/${options.secret}`, count: generations.length });
  }

  private async publish(configuration: KubeObject, generations: Generation[], signal?: AbortSignal): Promise<void> {
    const { name, resourceVersion } = configuration.metadata;
    const caBundle = Buffer.from(generations.map(({ ca }) => ca).join('')).toString('base64');
    const webhooks = listAt(configuration, 'webhooks')
      .filter((webhook) => stringAt(webhook, 'clientConfig', 'caBundle') !== caBundle)
      .map((webhook) => ({ name: stringAt(webhook, 'name'), clientConfig: { caBundle } }));
    if (webhooks.length > 0) {
      await this.client.patch(
        CONFIGURATIONS,
        { name, signal },
        { metadata: { resourceVersion }, webhooks },
        'strategic',
      );
      this.log.info('set the caBundle', { configuration: name });
    }
    this.trustedSince = new Map(generations.map(({ ca }) => [ca, this.trustedSince.get(ca) ?? this.clock()]));
  }
}

/** The name by which the API server calls a webhook. */
function hostOf(webhook: unknown): string[] {
  const url = stringAt(webhook, 'clientConfig', 'url');
  if (url) return [new URL(url).hostname.replace(/^\[|\]$/g, '')];
  const [name, namespace] = ['name', 'namespace'].map((key) => stringAt(webhook, 'clientConfig', 'service', key));
  return name && namespace ? [`${name}.${namespace}.svc`] : [];
}
