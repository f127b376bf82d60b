import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Finding, Location } from '../../findings/types.js';
import { type Manifest, parseManifests } from '../../manifests/manifest.js';
import { unstableSecrets } from '../../manifests/unstable-secrets.js';
import { helmTemplate } from '../../render/helm.js';
import { kustomizationIn, kustomizeBuild } from '../../render/kustomize.js';
import { readTextFile } from '../../system/text-file.js';
import { imageUses } from '../../workloads/images.js';
import { Source } from '../../yaml/source.js';
import type { Unit } from '../../render/folder.js';
import { imageOrigins } from './origins.js';
import type { ReadOptions } from './read.js';
import { type Objects, objectsInText } from './text.js';

/** The objects that Kustomize or Helm makes, located in the user's files and not in the tool's output. */
export async function render(unit: Unit, options: ReadOptions): Promise<Objects & { findings: Finding[] }> {
  const objects = await renderOnce(unit, options);
  const again = async (): Promise<Manifest[]> => parseManifests(await helmTemplate(unit.path, options.helm), unit.path);
  const compared = unit.type === 'helm' && !options.isBase;
  return { ...objects, findings: compared ? await unstableSecrets(objects.manifests, again) : [] };
}

async function renderOnce(unit: Unit, options: ReadOptions): Promise<Objects> {
  const isChart = unit.type === 'helm';
  const text = await (isChart ? helmTemplate(unit.path, options.helm) : kustomizeBuild(unit.path, options.kustomize));
  const { manifests, count } = objectsInText(text, `the output of ${unit.type} for ${unit.path}`);
  const originOf = await imageOrigins(unit, options.helm);
  const templateAt = templatesOf(unit.path, text);

  const relocated = ({ object, ...output }: Manifest): Manifest => ({
    object,
    locate(path) {
      const use = imageUses(object).find((candidate) => candidate.path.join() === path.join());
      const file = (isChart ? templateAt(output.locate([])?.line) : kustomizationIn(unit.path)) ?? unit.path;
      return (use && (originOf(object, use) ?? lineHolding(file, use.text))) ?? { file };
    },
  });
  return { manifests: manifests.map(relocated), count };
}

/** Helm heads each document of its output with the template that made it. */
function templatesOf(chart: string, output: string): (line?: number) => string | undefined {
  const source = new Source(chart, output);
  const headers = [...output.matchAll(/^# Source: [^/\n]+\/(.+)$/gm)].map(({ index, 1: path = '' }) => ({
    line: source.locate(index).line,
    file: join(chart, path),
  }));
  return (line = 0) => {
    const file = headers.findLast((header) => header.line < line)?.file;
    // A packaged chart's templates are not on disk.
    return file && existsSync(file) ? file : undefined;
  };
}

function lineHolding(file: string, image: string): Location | undefined {
  if (!/\.(?:ya?ml|tpl|json)$/.test(file)) return undefined;
  const { text } = readTextFile(file);
  const offset = text.includes(image) ? text.indexOf(image) : text.search(/\bimage:.*\{\{/);
  return offset < 0 ? undefined : new Source(file, text).locate(offset);
}
