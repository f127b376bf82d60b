// Every strategy with every target, and then rules, with one target. `differs` quotes the manual.
import pLimit from 'p-limit';
import { pushImage, registry } from '../lab/registry.js';
import { TARGETS } from './targets.js';

/** In the order in which they were built. */
const REPOSITORIES = {
  versions: '2.0.0 0.9.0 0.9.3 0.10.0 1.0.0 1.0.1 1.2.0 1.10.0 1.9.0 1.11.0-rc.1 2.1.0-beta 1.2.5 latest',
  prefixed: 'v1.0.0 v1.1 v1.1.1 v2',
  named: 'main-1 main-9 dev-3 main-10 stable',
  dated: '2024-01-02 2024-11-30 2024-03-01',
  alpine: '1.0.0-alpine 1.0.1-alpine 1.0.2',
  platforms: 'build-0 build-1 build-2 build-3',
  equal: 'a b c',
};

const [AMD, ARM] = ['linux/amd64', 'linux/arm64'];
const PLATFORMS = { 'build-0': [AMD, ARM], 'build-1': [AMD, ARM], 'build-3': [ARM] };

/** Each rule has a repository of its own, since the peer's cache lets one rule's platforms and digests reach another. */
export function pushImages() {
  return pLimit(4).map(ALL_RULES, async (one) => {
    const [name] = one.current.split(':');
    for (const [day, tag] of REPOSITORIES[name].split(' ').entries())
      await pushImage(repositoryOf(one), tag, name === 'equal' ? 1 : day + 1, PLATFORMS[tag]);
  });
}

/** `current` is `REPOSITORY:TAG`. Settings are the annotations of the alias `app`. */
function rule(current, constraint, settings = {}, differs) {
  return { current, constraint, settings, differs };
}
const by = (strategy, more) => ({ 'update-strategy': strategy, ...more });
const listed = (says, theirs, ours) => ({ page: 'update-rules', says, theirs, ours });

const STRATEGIES = [
  rule('versions:1.0.0', '~1'),
  rule('named:main-1', '', by('newest-build', { 'allow-tags': 'regexp:^main-' })),
  rule('dated:2024-01-02', '', by('alphabetical')),
  rule('named:stable', 'stable', by('digest')),
];

const RANGES = ['', '*', '1', '1.x', '1.0', '1.2.x', '~1.0', '~1.2.0', '^1.0', '>=1.0 <1.10', '<=1.9', '1.0 - 1.2'];
const RULES = [
  ...[...RANGES, '~1.0 || ~1.2', '1.x !=1.10.0', '1.x-0', '>=1.0.0-0', '1.0.0', '3.x'].map((range) =>
    rule('versions:1.0.0', range),
  ),
  ...['^0.9', '~0', '^0'].map((range) => rule('versions:0.9.0', range)),
  ...['', '~1', 'v1.x', '~1.0'].map((range) => rule('prefixed:v1.0.0', range)),
  rule('versions:latest', '~1'),
  rule('versions:1.10.0', '~1'),
  rule('versions:1.11.0-rc.1', ''),
  ...['any', 'regexp:^1\\.[0-2]\\.', 'regexp:\\.9', 'regexp:^none$'].map((filter) =>
    rule('versions:1.0.0', '', { 'allow-tags': filter }),
  ),
  ...['2.*', '2.0.0, 1.1?.0', '*', '[2-9]*,1.[19]*'].map((globs) =>
    rule('versions:1.0.0', '', { 'ignore-tags': globs }),
  ),
  rule('versions:1.0.0', '', { 'allow-tags': 'regexp:^1', 'ignore-tags': '1.10.0' }),
  ...['newest-build', 'latest', 'alphabetical', 'name'].flatMap((strategy) => [
    rule('named:main-1', '', by(strategy)),
    rule('named:main-1', '', by(strategy, { 'ignore-tags': 'stable' })),
    rule('dated:2024-01-02', '', by(strategy)),
    rule('versions:1.0.0', '~1.0', by(strategy, { 'ignore-tags': 'latest' })),
  ]),
  rule('versions:latest', 'latest', by('digest')),
  rule('versions:1.0.0', 'latest', by('digest')),
  rule('versions:1.0.0', 'none', by('digest')),
  rule('versions:1.0.0', '', by('digest')),
  ...['linux/amd64', 'linux/arm64'].map((platforms) =>
    rule('platforms:build-0', '', by('newest-build', { platforms })),
  ),
  rule('versions:1.0.0', '', { 'allow-tags': 'regexp:(' }),

  rule('versions:1.10.0', '~1.2', {}, listed('The best match is older than the current version', '1.2.5', 'nothing')),
  rule('alpine:1.0.0-alpine', '~1', {}, listed('The current tag has a variant suffix', '1.0.2', '1.0.1-alpine')),
  rule('versions:1.0.0', '~1', by('newest'), listed('An unknown strategy', '1.10.0', 'nothing')),
  rule('versions:1.0.0', '~1', { 'ignore-tag': '1.10.*' }, listed('or a misspelt key', '1.10.0', 'nothing')),
  rule('equal:a', '', by('newest-build'), listed('Equal or blank build dates', ':c', 'nothing')),
  rule('platforms:build-0', '', by('newest-build'), listed('and defaults to its own', 'build-2', 'build-3')),
  rule(
    'platforms:build-0',
    '',
    by('newest-build', { platforms: 'linux/amd64,linux/arm64' }),
    listed('demands all, for every strategy', 'build-3', 'build-1'),
  ),
];

const ALL_RULES = [...STRATEGIES, ...RULES];
const repositoryOf = (one) => `rule-${ALL_RULES.indexOf(one)}`;

const UNCHANGED = { page: 'migrate-image-updater', says: "Helm's repository key", theirs: 'repository', ours: 'tag' };
const TARGETS_THAT_DIFFER = {
  'a new Helm override': UNCHANGED,
  'a values file without the keys': UNCHANGED,
  'new parameters in the spec': UNCHANGED,
  "a Helm override beside the spec's parameters": {
    ...UNCHANGED,
    says: 'A new list in an override file',
    ours: 'replicas',
  },
};

function caseOf(target, one) {
  const { current, constraint, settings, differs = TARGETS_THAT_DIFFER[target] } = one;
  const [repository, tag] = [repositoryOf(one), current.split(':')[1]];
  const make = (name, url) => {
    const image = `${registry.host}/${repository}`;
    const own = Object.entries(settings).map(([key, value]) => [`app.${key}`, value]);
    const rule = { 'image-list': `app=${image}${constraint && `:${constraint}`}`, ...Object.fromEntries(own) };
    return TARGETS[target]({ name, url, image, tag, rule });
  };
  return { name: `${target}: ${current} "${constraint}" ${JSON.stringify(settings)}`, make, differs };
}

/** The same case, with its annotations moved into an ImageUpdater. */
function asResource({ name, make, differs }) {
  const remake = (...args) => {
    const { application, files } = make(...args);
    const setting = (key) => application.metadata.annotations[`argocd-image-updater.argoproj.io/${key}`];
    const helm = {
      name: setting('app.helm.image-name'),
      tag: setting('app.helm.image-tag'),
      spec: setting('app.helm.image-spec'),
    };
    const kustomize = { name: setting('app.kustomize.image-name') };
    const image = {
      alias: 'app',
      imageName: setting('image-list').replace('app=', ''),
      commonUpdateSettings: { updateStrategy: setting('app.update-strategy'), allowTags: setting('app.allow-tags') },
      manifestTargets: kustomize.name ? { kustomize } : helm.name || helm.spec ? { helm } : undefined,
    };
    const gitConfig = setting('write-back-target') && { writeBackTarget: setting('write-back-target') };
    return {
      application: { ...application, metadata: { ...application.metadata, annotations: {} } },
      files,
      reference: { images: [image] },
      updater: { writeBackConfig: { method: setting('write-back-method'), gitConfig } },
    };
  };
  return { name: `as a resource, ${name}`, make: remake, differs };
}

const targets = Object.keys(TARGETS);
export const CASES = [
  ...targets.flatMap((target) => STRATEGIES.map((one) => caseOf(target, one))),
  ...targets.map((target, index) => asResource(caseOf(target, STRATEGIES[index % STRATEGIES.length]))),
  ...RULES.map((one) => caseOf('a new image in the spec', one)),
];
