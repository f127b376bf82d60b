// Lowest first. A folder imports only from its own layer and those beneath it.
const layers = {
  base: ['system'],
  values: ['image', 'yaml', 'findings', 'pem', 'patterns'],
  clients: ['net', 'registry', 'git', 'forge', 'kube', 'render'],
  knowledge: ['manifests', 'gate', 'argocd', 'workloads'],
  jobs: ['check', 'update', 'rotate', 'watch', 'admission'],
  entry: ['cli', 'controller'],
};
const folders = (names) => `^src/(${names.join('|')})/`;
const stack = Object.entries(layers);

module.exports = {
  forbidden: [
    ...stack.slice(0, -1).map(([layer, names], index) => ({
      name: `${layer}-imports-downward`,
      severity: 'error',
      from: { path: folders(names) },
      to: { path: folders(stack.slice(index + 1).flatMap(([, above]) => above)) },
    })),
    {
      name: 'a-job-imports-no-other-job',
      severity: 'error',
      from: { path: folders(layers.jobs) },
      to: { path: folders(layers.jobs), pathNot: '^src/$1/' },
    },
    {
      name: 'every-folder-has-a-layer',
      severity: 'error',
      from: {},
      to: { path: '^src/[^/]+/', pathNot: folders(Object.values(layers).flat()) },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
};
