import type { Finding } from '../findings/types.js';
import { whyUnavailable } from '../gate/existence.js';
import { Lookup } from '../gate/lookup.js';
import type { PullAccess } from '../gate/pull-secrets.js';
import type { Surroundings } from '../gate/surroundings.js';
import { formatReference, type ImageReference } from '../image/reference.js';
import { matchesWildcard } from '../patterns/wildcard.js';
import type { RegistryClient } from '../registry/client.js';
import { counted } from '../system/words.js';

export interface Asking {
  /** The pod's. An Application has none: its destination's Secrets are not its author's. */
  secrets?: PullAccess['secrets'];
  /** Whether the object named this repository before the request. */
  knownRepository?: boolean;
}

const MOST_IMAGES = 200;

/** Asks the gate about the images of one request. Only an image that surely does not exist is an `error`. */
export class Images {
  private readonly lookup: Lookup;
  private readonly asked = new Set<string>();

  constructor(
    registry: RegistryClient,
    readonly surroundings: Surroundings,
    private readonly hosts: readonly string[] = ['*'],
  ) {
    this.lookup = new Lookup(registry, surroundings);
  }

  async judge(image: ImageReference, { secrets, knownRepository }: Asking = {}): Promise<Finding | undefined> {
    if (!this.hosts.some((pattern) => matchesWildcard(pattern.toLowerCase(), image.registry))) return undefined;
    const name = formatReference(image);
    if (!this.asked.has(name) && this.asked.size >= MOST_IMAGES) {
      return unsure(`Only the first ${counted(MOST_IMAGES, 'image')} were checked.`);
    }
    this.asked.add(name);
    const pull = { credentials: [], secrets: secrets ?? (() => Promise.resolve([])) };
    const problem = await whyUnavailable(image, [], pull, this.lookup);
    if (!problem) return undefined;
    if (!problem.certain) return unsure(problem.finding.message);

    // Some registries answer 404 for what is private. One that lists the repository's tags is hiding nothing.
    const { access, absentSecrets } = await this.lookup.locate(image, pull);
    const mayBePrivate = knownRepository || absentSecrets.length > 0;
    if (mayBePrivate && (await this.lookup.registry.tags(image, access)).status !== 'found') {
      return unsure(`${name} is missing or private: the registry does not show its repository.`);
    }
    return problem.finding;
  }
}

function unsure(message: string): Finding {
  return { code: 'image-unverifiable', severity: 'unknown', message };
}
