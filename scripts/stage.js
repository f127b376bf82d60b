// stage.js FOLDER [optional]: copies the built program, and the packages that it loads, for the image.
// `npm prune` would do the same in place, but needs a node_modules that it may write to.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const [folder, omit] = process.argv.slice(2);
if (!folder || (omit && omit !== 'optional')) throw new Error('usage: stage.js FOLDER [optional]');

const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
const needed = Object.entries(packages)
  .filter(([path, { dev }]) => path && !dev)
  .filter(([path, { optional, devOptional }]) => !(optional || devOptional) || (!omit && existsSync(path)))
  .map(([path]) => path);

for (const path of ['package.json', 'LICENSE', 'dist', ...needed]) {
  const nested = join(path, 'node_modules');
  cpSync(path, join(folder, path), { recursive: true, filter: (source) => source !== nested });
}
