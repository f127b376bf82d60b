import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { at } from '../../system/shape.js';
import { readTextFile } from '../../system/text-file.js';
import { parseYaml } from '../../yaml/parse.js';

/** What `helm dependency build` fetched is seldom in git. An earlier chart that wants just the same borrows it. */
export function lendDependencies(chart: string, earlier: string): void {
  const [from, to] = [join(chart, 'charts'), join(earlier, 'charts')];
  if (existsSync(to) || !existsSync(from) || !listIn(join(earlier, 'Chart.yaml'))) return;
  // A lock that git ignores too says nothing about the earlier version.
  const files = ['Chart.yaml', 'Chart.lock'].filter((name) => existsSync(join(earlier, name)));
  const [now, then] = [chart, earlier].map((folder) => JSON.stringify(files.map((name) => listIn(join(folder, name)))));
  // A dependency in the same checkout can change without a new version.
  if (now === then && !now?.includes('"file://')) cpSync(from, to, { recursive: true, dereference: true });
}

function listIn(file: string): unknown {
  return existsSync(file) && at(parseYaml(readTextFile(file).text, file)[0]?.value, 'dependencies');
}
