// Kyverno's CLI judges only what it is given, so it also gets the pod that each workload would create.
import { measure } from '../measure.js';
import { fileWith, pod, SIGNED, verdictsOf } from './judge.js';
import { BY_NAME, BY_SIGNATURE } from './kyverno-policies.js';

const DIGEST = `sha256:${'ab'.repeat(32)}`;
const IMAGES = [
  ...['redis', 'redis:latest', 'redis:7', 'docker.io/library/redis:7', 'team/app:1', `redis@${DIGEST}`],
  ...[
    'r.example/app:1',
    'r.example/app',
    `r.example/a/b:1@${DIGEST}`,
    'r.example:5000/app',
    'r.example.evil.test/app:1',
  ],
];
const containers = (...images) => images.map((image, index) => ({ name: `c${index}`, image }));
const templateOf = (name, image) => ({ metadata: { labels: { app: name } }, spec: { containers: containers(image) } });

function workload(apiVersion, kind, image, index) {
  const name = `${kind.toLowerCase()}-${index}`;
  const template = templateOf(name, image);
  const spec = kind === 'CronJob' ? { schedule: '@daily', jobTemplate: { spec: { template } } } : { template };
  return { object: { apiVersion, kind, metadata: { name, namespace: 'shop' }, spec }, template };
}

const GOOD = 'r.example/app:1';
const OBJECTS = [
  ...IMAGES.map((image, index) => pod(`pod-${index}`, image)),
  pod('mixed', { containers: containers(GOOD, 'redis:7') }),
  pod('init', { containers: containers(GOOD), initContainers: [{ name: 'init', image: 'redis:latest' }] }),
  pod('labelled', 'redis:latest', { labels: { tier: 'db' }, annotations: { reviewed: 'yes' } }),
  pod('elsewhere', 'redis:latest', { namespace: 'tools' }),
].map((object) => ({ object }));
const WORKLOADS = [GOOD, 'redis:latest'].flatMap((image, index) => [
  ...['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => workload('apps/v1', kind, image, index)),
  ...['Job', 'CronJob'].map((kind) => workload('batch/v1', kind, image, index)),
]);
const SIGNED_PODS = SIGNED.flatMap((image, index) => [
  { object: pod(`pinned-${index}`, image) },
  { object: pod(`tagged-${index}`, image.split('@')[0]) },
]);

async function theirVerdicts(binary, objects, cases) {
  const pods = cases.flatMap(({ object, template }) =>
    template ? pod(`${object.metadata.name}-pod`, template.spec, template.metadata) : [],
  );
  const [policies, exceptions] = [false, true].map((is) =>
    objects.filter(({ kind }) => (kind === 'PolicyException') === is),
  );
  const resources = ['--resource', fileWith([...cases.map(({ object }) => object), ...pods])];
  const flags = ['--policy-report', '--output-format=json', '--continue-on-fail', '--registry'];
  // With this flag, it takes every ValidatingPolicy for one that audits.
  if (policies[0].kind !== 'ValidatingPolicy') flags.push('--audit-warn');
  if (exceptions.length > 0) flags.push('--exception', fileWith(exceptions));
  const { stdout, stderr } = await measure(binary, ['apply', fileWith(policies), ...resources, ...flags]);
  const reports = stdout.split('\n').filter((line) => line.startsWith('{'));
  if (reports.length === 0) throw new Error(`${JSON.stringify(objects)}: ${stdout}${stderr}`);
  const results = reports.flatMap((line) => JSON.parse(line).results ?? []);
  return cases.map(({ object: { metadata } }) => {
    const own = results.filter(({ resources }) => resources[0].name.replace(/-pod$/, '') === metadata.name);
    const has = (...kinds) => own.some(({ result }) => kinds.includes(result));
    return has('fail', 'error') ? 'refused' : has('warn') ? 'warned' : 'admitted';
  });
}

export async function compare(binary) {
  const results = [];
  for (const [policies, cases, flags] of [
    [BY_NAME, [...OBJECTS, ...WORKLOADS], ['--offline']],
    [BY_SIGNATURE, SIGNED_PODS, []],
  ]) {
    const objects = cases.map(({ object }) => object);
    for (const [name, policy] of Object.entries(policies)) {
      const ours = await verdictsOf(fileWith(policy), objects, flags);
      const theirs = await theirVerdicts(binary, policy, cases);
      for (const [index, { metadata, spec }] of objects.entries()) {
        const what = `${name}: ${metadata.name} ${spec.containers?.[0].image ?? ''}`;
        results.push({ name: what, ours: ours[index], theirs: theirs[index] });
      }
    }
  }
  return results;
}
