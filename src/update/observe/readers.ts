// A marker names a line, and not who reads it. This finds the marked values that all their known readers override.
import { posix } from 'node:path';
import type { Application } from '../../argocd/application.js';
import { entriesIn, matches } from '../../argocd/kustomize/entries.js';
import { readKustomization } from '../../argocd/kustomize/kustomization.js';
import type { TracedImage } from '../../argocd/layers.js';
import { kustomizationOf, openSources } from '../../argocd/open-source.js';
import type { RepositoryStore } from '../../argocd/repository-store.js';
import { traceImages } from '../../argocd/trace.js';
import { valueOf, type Written } from '../../argocd/written.js';
import type { Finding } from '../../findings/types.js';
import { groupBy, remember } from '../../system/collections.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { listAt, type Path } from '../../system/shape.js';
import { type FilePlace, placeKey } from '../plan/draft.js';
import { mayHoldMarkers } from '../rules/markers.js';
import { fileOf } from '../targets/site.js';
import { nameOf } from './hidden-values.js';
import { about, type Slot } from './job.js';
import type { View } from './origins.js';

/** One layer of an Application's image, and the layer that decides its version. */
interface Reading {
  document: string;
  path: Path;
  winner: Written;
}

export class Readers {
  private readonly readings = new Map<View, Promise<Map<string, Reading[]>>>();

  constructor(
    private readonly applications: readonly Application[],
    private readonly store: RepositoryStore,
  ) {}

  /** A warning, since a reader that is not in this folder may well take the value. */
  async shadowsOf({ anchor, rule, text }: Slot, view: View): Promise<Finding[]> {
    if (!anchor || !('tree' in anchor.place)) return [];
    const { place, path } = anchor;
    const readings = (await remember(this.readings, view, () => this.read(view))).get(placeKey(place)) ?? [];
    const own = readings.filter((reading) => reading.path.every((step, depth) => step === path[depth]));
    const winners = own.length > 0 ? own.map(({ winner }) => winner) : pinsBeside(place, path, text ?? '');
    // The marked value itself wins somewhere, or what hides it is moved by a marker too.
    if (!winners[0] || winners.some(({ holder }) => mayHoldMarkers(holder.document?.source.text ?? ''))) return [];
    return [
      {
        code: 'override-shadowed',
        severity: 'warning',
        message: `The marked value has no known effect: ${nameOf(winners[0])} overrides it.`,
        fix: 'Move the marker there, or remove that value.',
        ...about(rule),
      },
    ];
  }

  private async read(view: View): Promise<Map<string, Reading[]>> {
    const images = await Promise.all(this.applications.map((application) => this.imagesOf(application, view)));
    const readings = images.flat().flatMap(({ layers, winner }) =>
      layers.flatMap((layer) => {
        const file = fileOf(layer);
        return file ? [{ document: placeKey(file), path: layer.path, winner }] : [];
      }),
    );
    return groupBy(readings, ({ document }) => document);
  }

  /** From the files on this machine alone: nothing is fetched or rendered for an Application that has no rule. */
  private async imagesOf(application: Application, view: View): Promise<TracedImage[]> {
    try {
      const sources = await openSources(application, {
        open: async (address, asker) => {
          if (!(await this.store.isOnThisMachine(address))) throw new UnavailableError('it would have to be fetched');
          // Opening it as an origin would bring someone's checkout up to its remote.
          const tree = await this.store.open(address, asker);
          return view.treeOf(view.origins.opened.find((origin) => origin.tree.root === tree.root) ?? tree);
        },
      });
      return sources.flatMap((source) => traceImages(source).images);
    } catch (error) {
      return noneIfUnreadable(error);
    }
  }
}

/** The entries that pin a container's image in the kustomization of its own folder. */
function pinsBeside({ tree, path: file }: FilePlace, path: Path, image: string): Written[] {
  const folder = posix.dirname(file);
  if (!/^(?:initC|c)ontainers$/.test(String(path.at(-3))) || !kustomizationOf(tree, folder)) return [];
  try {
    const root = readKustomization(tree, folder);
    if (!listAt(valueOf(root), 'resources').some((name) => posix.join(folder, String(name)) === file)) return [];
    return entriesIn(root).flatMap((entry) =>
      matches(entry, image) && (entry.newTag || entry.digest) ? entry.layer : [],
    );
  } catch (error) {
    return noneIfUnreadable(error);
  }
}

/** Its faults are for `check` to report. */
function noneIfUnreadable(error: unknown): [] {
  if (error instanceof InputError || error instanceof UnavailableError) return [];
  throw error;
}
