import { type Dirent, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Manifest, parseManifests } from '../manifests/manifest.js';
import { readTextFile, unreadable } from '../system/text-file.js';

/** The objects of a file, of a kustomization, or of every manifest beneath a folder. */
export async function readPolicyPath(path: string): Promise<Manifest[]> {
  return isFolder(path) ? readFolder(path) : parseManifests(readTextFile(path).text, path);
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

async function readFolder(folder: string): Promise<Manifest[]> {
  const { kustomizationIn, kustomizeBuild } = await import('../render/kustomize.js');
  const file = kustomizationIn(folder);
  // An overlay often turns Audit into Enforce, so its files alone would mislead.
  if (file)
    return parseManifests(await kustomizeBuild(folder), file).map(({ object }) => ({
      object,
      locate: () => ({ file }),
    }));

  const manifests: Manifest[] = [];
  for (const entry of entriesOf(folder)) {
    const path = join(folder, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) manifests.push(...(await readFolder(path)));
    else if (/\.(?:ya?ml|json)$/i.test(entry.name)) {
      const { text } = readTextFile(path);
      // Other files in a folder need not even be valid.
      if (/\b(?:apiVersion|kind)["']?\s*:/.test(text)) manifests.push(...parseManifests(text, path));
    }
  }
  return manifests;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    throw unreadable(folder, error);
  }
}
