import { type Manifest, wholeManifestsIn } from '../manifests/manifest.js';
import type { Unit } from '../render/folder.js';
import { isFolder, readTextFile } from '../system/text-file.js';
import { parseYaml } from '../yaml/parse.js';

/** The objects of a file or a folder. An overlay often turns Audit into Enforce, so it is rendered. */
export async function readPolicyPath(path: string): Promise<Manifest[]> {
  if (!isFolder(path)) return objectsIn(readTextFile(path).text, path);
  const { renderedUnit, unitsIn } = await import('../render/folder.js');
  const whole = renderedUnit(path);
  return (await Promise.all((whole ? [whole] : unitsIn(path)).map(readUnit))).flat();
}

async function readUnit({ type, path }: Unit): Promise<Manifest[]> {
  if (type === 'file') {
    const { text } = readTextFile(path);
    // Other files in a folder need not even be valid.
    return /\b(?:apiVersion|kind)["']?\s*:/.test(text) ? objectsIn(text, path) : [];
  }
  const { kustomizationIn, kustomizeBuild } = await import('../render/kustomize.js');
  const { helmTemplate } = await import('../render/helm.js');
  const file = kustomizationIn(path) ?? path;
  const output = await (type === 'helm' ? helmTemplate(path) : kustomizeBuild(path));
  return objectsIn(output, file).map(({ object }) => ({ object, locate: () => ({ file }) }));
}

function objectsIn(text: string, file: string): Manifest[] {
  return parseYaml(text, file).flatMap(wholeManifestsIn);
}
