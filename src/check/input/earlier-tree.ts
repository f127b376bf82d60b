import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { Location } from '../../findings/types.js';
import { findCheckout } from '../../git/checkout.js';
import type { Manifest } from '../../manifests/manifest.js';
import { InputError } from '../../system/errors.js';
import { isFolder } from '../../system/text-file.js';
import { imageUses } from '../../workloads/images.js';
import { STANDARD_INPUT } from './read.js';

/** The user's checkout as it was at a revision. */
export interface EarlierTree {
  root: string;
  /** The URLs under which Applications know this repository. */
  remotes: string[];
  /** Where a path of the user's was then; undefined if it did not exist. A path outside the checkout is itself. */
  pathOf: (path: string) => string | undefined;
  /** Names a file of this tree `REVISION:PATH`, as git does. */
  label: (location: Location) => Location;
  /** The manifest with such names, found while the files are still there. */
  labelled: (manifest: Manifest) => Manifest;
  remove(): Promise<void>;
}

export async function earlierTree(revision: string, paths: readonly string[]): Promise<EarlierTree> {
  const [first = '.'] = paths;
  if (paths.includes(STANDARD_INPUT))
    throw new InputError('standard input has no earlier version in git: give --base a path');
  const checkout = await findCheckout(isFolder(first) ? first : dirname(first));
  if (!checkout)
    throw new InputError(`it is not in a git checkout, so it has no version at ${revision}`, { file: first });
  const outside = paths.find((path) => within(checkout.root, realpathSync(path)) === undefined);
  if (outside) throw new InputError(`it is not in the same git checkout as ${first}`, { file: outside });

  const { root, remove } = await checkout.exportTree(revision);
  const label = (location: Location): Location => {
    const inside = within(root, resolve(location.file));
    return inside === undefined ? location : { ...location, file: `${revision}:${inside}` };
  };
  return {
    root,
    remotes: checkout.remotes.map(({ url }) => url),
    remove,
    label,
    pathOf(path) {
      const inside = existsSync(path) ? within(checkout.root, realpathSync(path)) : undefined;
      if (inside === undefined) return path;
      return existsSync(join(root, inside)) ? join(root, inside) : undefined;
    },
    labelled(manifest) {
      const places = new Map(imageUses(manifest.object).map(({ path }) => [path.join(), manifest.locate(path)]));
      const locate: Manifest['locate'] = (path) => {
        const location = places.get(path.join());
        return location && label(location);
      };
      return { object: manifest.object, locate };
    },
  };
}

function within(root: string, path: string): string | undefined {
  const inside = relative(root, path);
  return isAbsolute(inside) || inside.split(sep)[0] === '..' ? undefined : inside;
}
