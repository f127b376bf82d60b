// A scenario is one set of flags. A case is one workload, one source and one change; see objects.js.
// `on`, `inTemplate` and `onSource` are annotations. `differs` names a row of docs/migrate-reloader.md.
const R = 'reloader.stakater.com';
const NAME = 'src-#.x';
const AUTO = { [`${R}/auto`]: 'true' };
const [SEARCH, MATCH, IGNORE] = ['search', 'match', 'ignore'].map((name) => ({ [`${R}/${name}`]: 'true' }));
const PAUSE = `deployment.${R}/pause-period`;
const RESTART = { ...AUTO, [`${R}/rollout-strategy`]: 'restart' };
const SOURCES = ['Secret', 'ConfigMap'];
const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob', 'Rollout'];
const WAYS = [
  'env',
  'envFrom',
  'prefix',
  'volume',
  'items',
  'subPath',
  'projected',
  'initEnv',
  'initVolume',
  'sidecar',
];
const ODD_WAYS = ['none', 'unmounted', 'second', 'both', 'initAndSecond'];
const ROLLOUTS = '--is-Argo-Rollouts=true';

const named = (source, value = NAME) => ({ [`${source.toLowerCase()}.${R}/reload`]: value });
const typed = (source, value = 'true') => ({ [`${source.toLowerCase()}.${R}/auto`]: value });
const excluding = (source, value = NAME) => ({ [`${source.toLowerCase()}s.exclude.${R}/reload`]: value });
const other = (source) => SOURCES.find((one) => one !== source);
const differs = (row, theirs, ours) => ({ differs: { page: 'migrate-reloader', says: `| ${row} `, theirs, ours } });
const forSources = (make) => SOURCES.flatMap((source) => make(source).map((one) => ({ source, ...one })));
const auto = (cases) => cases.map((one) => ({ on: AUTO, ...one }));

const UNREAD = differs('a key that the workload does not read', 'set', 'nothing');
const evicts = differs('`OnDelete`, a `partition`, or an operator as owner', 'set', 'evicted');

const annotations = forSources((source) => [
  {},
  ...['true', 'True', '1', 't', 'false', '', 'yes'].map((value) => ({ on: { [`${R}/auto`]: value } })),
  ...[typed(source), typed(other(source)), typed(source, 'false')].map((on) => ({ on })),
  { on: { ...AUTO, ...typed(source, 'false') } },
  { on: { [`${R}/auto`]: 'false', ...typed(source) } },
  { on: { [`${R}/auto`]: 'false', ...named(source) } },
  { on: { ...AUTO, ...named(source, 'another') } },
  { on: named(other(source)) },
  ...[NAME, `first, ${NAME} ,last`, `,${NAME},`, 'src-#', 'rc-#.x', 'SRC-#.X', '', 'src-#..', 'src-#\\..*'].map(
    (value) => ({ on: named(source, value), way: 'none' }),
  ),
  ...['(a|src)-#[.][w-z]+', 'src-#\\.|b', 'a|-#\\.x', '(?i)SRC-#.X', 'src-#.[[:alpha:]]', 'src-#.\\d'].map((value) => ({
    on: named(source, value),
    way: 'none',
  })),
  { on: SEARCH },
  { onSource: MATCH },
  { on: SEARCH, onSource: MATCH },
  { on: SEARCH, onSource: MATCH, way: 'none' },
  { on: SEARCH, onSource: { [`${R}/match`]: 'True' } },
  { on: { [`${R}/search`]: 'True' }, onSource: MATCH },
  { on: { ...SEARCH, ...AUTO } },
  { on: { ...SEARCH, [`${R}/auto`]: 'false' }, onSource: MATCH },
  ...[AUTO, named(source), SEARCH].flatMap((on) => [
    { on, onSource: { ...MATCH, ...IGNORE } },
    { on: { ...on, ...excluding(source) }, onSource: MATCH },
    { inTemplate: on, onSource: MATCH },
  ]),
  { on: AUTO, onSource: { [`${R}/ignore`]: 'True' } },
  { on: { ...AUTO, ...IGNORE } },
  ...[`a, ${NAME}`, 'src-#.*', ''].map((value) => ({ on: { ...AUTO, ...excluding(source, value) } })),
  { on: { ...AUTO, ...excluding(other(source)) } },
  { on: excluding(source), inTemplate: AUTO },
  { inTemplate: { ...AUTO, ...excluding(source) } },
  { on: { [`${R}/auto`]: 'false' }, inTemplate: AUTO },
  { on: named(source, 'another'), inTemplate: AUTO },
  { on: named(other(source), 'another'), inTemplate: AUTO },
]);

const references = forSources((source) => [
  ...auto([...WAYS, ...ODD_WAYS].map((way) => ({ way }))),
  ...['unmounted', 'second', 'initEnv'].map((way) => ({ way, on: named(source) })),
]);
const kinds = forSources((source) =>
  KINDS.flatMap((kind) => [
    { kind },
    { kind, on: AUTO },
    { kind, inTemplate: AUTO },
    { kind, on: named(source), way: 'none' },
  ]),
);

const changes = forSources((source) => [
  ...auto(['otherKey', 'newKey', 'removedKey', 'metadata', 'delete', 'recreateSame'].map((change) => ({ change }))),
  ...auto(['create', 'delete'].map((change) => ({ change, optional: true }))),
  ...auto(['env', 'items', 'subPath'].map((way) => ({ way, change: 'otherKey', ...UNREAD }))),
  ...auto([
    { change: 'create' },
    { way: 'hidden', ...UNREAD },
    {
      way: 'secondVolume',
      ...differs('a source in two volumes, of which only the second is mounted', 'nothing', 'set'),
    },
    { change: 'recreate', ...differs('a source deleted and created with new values', 'nothing', 'set') },
  ]),
  { way: 'env', change: 'otherKey', on: named(source) },
]);

const special = auto([
  { source: 'ConfigMap', change: 'binary' },
  { way: 'pullSecret' },
  { spec: { replicas: 0 } },
  { spec: { paused: true, replicas: 0 } },
  { spec: { strategy: { type: 'Recreate' } } },
  { on: { ...AUTO, [PAUSE]: '1h' } },
  { on: { ...AUTO, [PAUSE]: '1h' }, spec: { paused: true, replicas: 0 } },
  { on: { ...AUTO, [PAUSE]: '1h' }, kind: 'StatefulSet' },
  { on: { [PAUSE]: '1h' } },
  { kind: 'CronJob', spec: { suspend: true } },
  { kind: 'Job', spec: { suspend: true } },
  { kind: 'Rollout', on: RESTART },
  { kind: 'Rollout', on: { ...AUTO, [`${R}/rollout-strategy`]: 'rollout' } },
  { kind: 'Rollout', borrows: true, ...differs('a Rollout with `workloadRef`', 'nothing', 'restartAt') },
  { kind: 'StatefulSet', spec: { updateStrategy: { type: 'OnDelete' } }, ...evicts },
  { kind: 'StatefulSet', spec: { updateStrategy: { rollingUpdate: { partition: 1 } } }, ...evicts },
  { owned: true, ...evicts },
  { on: RESTART, ...differs('`rollout-strategy: restart` on other kinds than Rollout', 'set', 'evicted') },
  { kind: 'Job', owned: true, ...differs('a Job that a CronJob or an operator owns', 'created again', 'nothing') },
]);

const csi = [
  {},
  { on: AUTO },
  { on: AUTO, onSource: IGNORE },
  { on: AUTO, change: 'metadata' },
  { on: typed('SecretProviderClass') },
  { on: typed('Secret') },
  { on: named('SecretProviderClass'), way: 'none' },
  { on: SEARCH, onSource: MATCH },
  { on: { ...AUTO, [`secretproviderclasses.exclude.${R}/reload`]: NAME } },
].map((one) => ({ source: 'SecretProviderClass', way: 'csi', ...one }));

const REQUIRED_GONE = 'a required source deleted, with `--reload-on-delete`';
const OPTIONAL_GONE = 'an optional source deleted, with `--reload-on-delete`';
const comingAndGoing = forSources((source) => {
  const variable = `STAKATER_SRC_#_X_${source.toUpperCase()}`;
  return auto([
    { change: 'create' },
    { change: 'create', optional: true },
    { change: 'create', on: named(source), way: 'none' },
    { change: 'create', on: named(source, 'src-#[.].*'), way: 'none' },
    { change: 'create', on: SEARCH, onSource: MATCH },
    { change: 'create', onSource: IGNORE },
    { change: 'create', on: {} },
    { change: 'recreate' },
    { change: 'recreateSame', ...differs('a source deleted and created with the same values', 'set', 'nothing') },
    { change: 'delete' },
    { change: 'delete', optional: true, onSource: IGNORE, variable },
    { change: 'delete', variable, ...differs(REQUIRED_GONE, 'removed', 'nothing') },
    { change: 'delete', optional: true, variable, ...differs(OPTIONAL_GONE, 'removed', 'set') },
    { change: 'delete', optional: true, ...differs(OPTIONAL_GONE, 'nothing', 'set') },
  ]);
});

const RENAMED = [
  'auto',
  'secret',
  'configmap',
  'secret-auto',
  'configmap-auto',
  'auto-search',
  'search-match',
  'ignore',
];
const own = (name, value = 'true') => ({ [`example.com/${name}`]: value });
const bothPlaces = forSources(() => auto([{}, { there: true }]));
const WATCHED = { sourceLabels: { watch: 'yes', tier: 'a' } };

export const SCENARIOS = {
  annotations: { cases: annotations },
  'references and changes': { cases: [...references, ...changes] },
  kinds: { flags: [ROLLOUTS, '--enable-csi-integration'], cases: [...kinds, ...special, ...csi] },
  'the annotations strategy': {
    flags: [ROLLOUTS, '--reload-strategy=annotations', '--reload-on-delete=true'],
    cases: auto([
      ...KINDS.map((kind) => ({ kind })),
      ...['volume', 'initEnv', ...ODD_WAYS].map((way) => ({ way, source: 'ConfigMap' })),
      { on: { ...AUTO, [PAUSE]: '1h' } },
      { change: 'delete', optional: true },
      { change: 'delete', on: named('Secret'), way: 'none' },
      { change: 'delete', ...differs(REQUIRED_GONE, 'annotated', 'nothing') },
    ]),
  },
  'creation and deletion': { flags: ['--reload-on-create=true', '--reload-on-delete=true'], cases: comingAndGoing },
  'auto for all': {
    flags: ['--auto-reload-all'],
    cases: [
      ...KINDS.slice(0, -1).map((kind) => ({ kind })),
      ...[{ [`${R}/auto`]: 'false' }, { [`${R}/auto`]: 'yes' }, { [`${R}/auto`]: '' }, SEARCH].map((on) => ({ on })),
      ...[typed('Secret', 'false'), typed('ConfigMap', 'false'), excluding('Secret')].map((on) => ({ on })),
      { inTemplate: { [`${R}/auto`]: 'false' } },
      { onSource: IGNORE },
      { way: 'none' },
      {
        kind: 'CronJob',
        spec: { suspend: true },
        ...differs('a suspended CronJob under `--auto-reload-all`', 'Jobs', 'nothing'),
      },
      { kind: 'Rollout', on: AUTO, ...differs('a Rollout, without `--is-Argo-Rollouts`', 'nothing', 'set') },
    ],
  },
  'renamed annotations': {
    flags: [...RENAMED, 'pause-deployment'].map((name) => `--${name}-annotation=example.com/${name}`),
    fence: { on: own('auto') },
    cases: forSources((source) => [
      ...[
        AUTO,
        named(source),
        own('auto'),
        own(source.toLowerCase(), NAME),
        own('secret-auto'),
        own('configmap-auto'),
      ].map((on) => ({ on })),
      ...[MATCH, own('search-match')].map((onSource) => ({ on: own('auto-search'), onSource })),
      ...[IGNORE, own('ignore')].map((onSource) => ({ on: own('auto'), onSource })),
      { on: { ...own('auto'), ...own('pause-deployment', '1h') } },
    ]),
  },
  'ignored kinds': {
    flags: ['--resources-to-ignore=configmaps', '--ignored-workload-types=jobs,cronjobs', '--is-Argo-Rollouts=false'],
    cases: [...bothPlaces, ...auto([...KINDS.map((kind) => ({ kind })), csi[1]])],
  },
  'ignored namespaces': {
    everywhere: true,
    flags: ['--namespaces-to-ignore=kube-system,THERE', '--resources-to-ignore=secrets'],
    cases: bothPlaces,
  },
  selectors: {
    everywhere: true,
    flags: ['--namespace-selector=team:HERE', '--resource-label-selector=watch=*,tier notin (b)'],
    fence: WATCHED,
    cases: bothPlaces.flatMap((one) => [
      one,
      { ...one, ...WATCHED },
      { ...one, sourceLabels: { watch: 'yes', tier: 'b' } },
    ]),
  },
  downtime: {
    whileDown: true,
    cases: auto([{ ...differs('a change during downtime', 'nothing', 'set') }, { change: 'metadata' }]),
  },
  'a malformed pattern': {
    mayEnd: true,
    cases: [{ on: named('Secret', `cfg[,${NAME}`), ...differs('a malformed pattern', 'the controller ended', 'set') }],
  },
};
