import type { KubeClient } from '../kube/client.js';
import { Informer } from '../kube/informer.js';
import { CONFIG_MAPS } from '../kube/resources.js';
import { messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { stringAt } from '../system/shape.js';

const NAME = 'lockstep-pause';

/** The ConfigMap `lockstep-pause`: while it exists, and its key `paused` is not "false", jobs change nothing. */
export class PauseSwitch {
  private readonly informer: Informer<boolean>;

  constructor(
    client: KubeClient,
    private readonly namespace: string,
    log: Log,
  ) {
    this.informer = new Informer(client, CONFIG_MAPS, {
      namespace,
      fieldSelector: `metadata.name=${NAME}`,
      keep: (object) => stringAt(object, 'data', 'paused') !== 'false',
      onChange(next = false, previous = false) {
        if (next !== previous) log.info(next ? 'paused' : 'resumed', { by: `ConfigMap ${namespace}/${NAME}` });
      },
      onError: (error) => log.error('cannot watch the pause switch', { error: messageOf(error) }),
    });
  }

  get known(): boolean {
    return this.informer.current;
  }

  /** A switch that cannot be seen may be on. */
  get on(): boolean {
    return !this.known || this.informer.get({ namespace: this.namespace, name: NAME }) === true;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.informer.run(signal);
  }
}
