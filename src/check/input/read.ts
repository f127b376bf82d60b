import { basename, dirname, relative } from 'node:path';
import type { Finding } from '../../findings/types.js';
import type { HelmOptions } from '../../render/helm.js';
import type { KustomizeOptions } from '../../render/kustomize.js';
import { decodeText, isFolder, MAX_FILE_BYTES, readTextFile, tooLarge } from '../../system/text-file.js';
import type { Unit } from '../../render/folder.js';
import { type Objects, objectsInText } from './text.js';

export const STANDARD_INPUT = '-';

export interface ReadOptions {
  helm?: HelmOptions;
  kustomize?: KustomizeOptions;
  /** Nobody reads the findings of a base, which saves the second render of each chart. */
  isBase?: boolean;
  soundDefinitions?: Set<string>;
}

export interface Input extends Unit {
  /** Its place beneath the path that was asked for. It pairs the same part of two versions. */
  place: string;
  /** It was found in a folder, so it may have nothing to do with Kubernetes. */
  found: boolean;
}

const STANDS_FOR_ITS_FOLDER = /^(?:kustomization\.ya?ml|Kustomization|Chart\.yaml)$/;

/** What a path stands for: a file, a folder, a kustomization, a chart or its archive, or `-` for standard input. */
export async function inputsAt(path: string): Promise<Input[]> {
  if (path !== STANDARD_INPUT && isFolder(path)) {
    const { renderedUnit, unitsIn } = await import('../../render/folder.js');
    const whole = renderedUnit(path);
    return (whole ? [whole] : unitsIn(path)).map((unit) => ({
      ...unit,
      place: relative(path, unit.path),
      found: !whole,
    }));
  }
  if (STANDS_FOR_ITS_FOLDER.test(basename(path))) return inputsAt(dirname(path));
  return [{ type: path.endsWith('.tgz') ? 'helm' : 'file', path, place: '', found: false }];
}

export async function readInput(input: Input, options: ReadOptions): Promise<Objects & { findings?: Finding[] }> {
  if (input.type !== 'file') return (await import('./rendered.js')).render(input, options);
  if (input.path === STANDARD_INPUT) return objectsInText(await standardInput('standard input'), 'standard input');
  const { text } = readTextFile(input.path);
  return input.found && !looksRelated(text)
    ? { manifests: [], count: 0 }
    : objectsInText(text, input.path, options.soundDefinitions);
}

async function standardInput(name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_FILE_BYTES) throw tooLarge(name);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), name).text;
}

/** A folder also holds workflows, editor settings and the like, which need not even be valid. */
function looksRelated(text: string): boolean {
  return /(?:^|[{,])[ \t-]*["']?(?:apiVersion|kind)["']?[ \t]*:/m.test(text) && /\b(?:metadata|items)\b/.test(text);
}
