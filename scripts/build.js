// Bundles src/ into dist/. Each dynamic import becomes a chunk, so a command loads only the code that it uses.
// Packages under `dependencies` stay outside; any other package is bundled, and its licence goes with it.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

const forNode = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  external: Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }),
  define: { LOCKSTEP_VERSION: JSON.stringify(manifest.version) },
  logLevel: 'warning',
};

rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  ...forNode,
  entryPoints: {
    bin: 'src/cli/bin.ts',
    precompiled: 'src/cli/precompiled.ts',
    index: 'src/index.ts',
    watch: 'src/watch/index.ts',
  },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  format: 'esm',
  // Bundled CommonJS packages call `require` for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module';\nconst require = __createRequire(import.meta.url);",
  },
  metafile: true,
});
chmodSync('dist/bin.js', 0o755);

// `check` once more, as one script with its bytecode: see src/cli/precompiled.ts.
const withoutOtherCommands = {
  name: 'without-other-commands',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\// }, ({ importer, path }) =>
      /cli.commands\.ts$/.test(importer) && path !== './check.js' ? { external: true } : undefined,
    ),
};
await build({
  ...forNode,
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/check.cjs',
  format: 'cjs',
  supported: { 'dynamic-import': false },
  plugins: [withoutOtherCommands],
});
execFileSync(process.execPath, ['scripts/warm-up.js'], {
  input: readFileSync('scripts/warm-up.yaml', 'utf8').replaceAll('mirror.example/', ''),
  // Bytecode fits only the flags that it was made with, so NODE_OPTIONS must not count.
  env: {},
});

// The status page, for browsers.
await build({
  entryPoints: ['index.html', 'main.ts', 'style.css', 'icon.svg'].map((name) => `src/controller/status/page/${name}`),
  outdir: 'dist/page',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  format: 'esm',
  target: 'es2023',
  logLevel: 'warning',
});

const bundled = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = [...new Set(bundled)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
});
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', notices.join(`\n${'-'.repeat(80)}\n\n`));
