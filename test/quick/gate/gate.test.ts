import { describe, expect, test } from 'vitest';
import { Gate } from '../../../src/gate/gate.js';
import { parseReference } from '../../../src/image/reference.js';
import { fakeRegistry, sendError } from '../../support/fake-registry.js';
import {
  DIGEST,
  gateWith,
  imagePattern,
  imagePolicy,
  judge,
  judgeWith,
  kyvernoPolicy,
  pod,
  PUBLIC_KEY,
} from '../../support/gate.js';
import { deployment, object, secret } from '../../support/objects.js';
import { registryClient, requestLines } from '../../support/registry-client.js';

const [open, closed] = await Promise.all([fakeRegistry(), fakeRegistry({ login: 'ci:word' })]);
open.push('app:1.2.3');
open.push('app:multi', { platforms: ['linux/amd64', 'linux/arm64'] });
closed.push('app:1');
const online = (workload, options) => judgeWith(new Gate({ registry: registryClient(), ...options }), workload);
const summary = (findings) => findings.map(({ code, severity }) => `${code} ${severity}`);
const operator = (image) =>
  deployment('operator', `${open.host}/app:1.2.3`, { container: { env: [{ name: 'AGENT_IMAGE', value: image }] } });
const database = (image) => object('db.example/v1', 'Database', 'db', { spec: { image } });

describe('existence', () => {
  test('a finding names the image, the container and the line', async () => {
    expect(await judgeWith(new Gate(), deployment('app', 'Redis:7', { namespace: 'shop' }))).toEqual([
      {
        code: 'invalid-reference',
        severity: 'error',
        message: expect.stringContaining('lower case'),
        fix: expect.any(String),
        image: 'Redis:7',
        subject: { kind: 'Deployment', namespace: 'shop', name: 'app', container: 'app' },
        location: { file: 'app.yaml', line: 17 },
      },
    ]);
  });

  test.each([
    ['app:1.2.4', 'no such tag', /^Did you mean 1\.2\.3\?/],
    ['ap:1.2.3', 'no repository', /Correct the name/],
    [`app:1.2.3@${DIGEST}`, 'no such digest', /Correct the digest/],
  ])('%s is missing: %s', async (name, cause, fix) => {
    expect(await online(pod(`${open.host}/${name}`))).toMatchObject([
      {
        code: 'image-missing',
        severity: 'error',
        message: expect.stringContaining(cause),
        fix: expect.stringMatching(fix),
      },
    ]);
  });

  test.each([
    [412, 'PROJECTPOLICYVIOLATION', 'blocked by registry policy'],
    [503, 'UNAVAILABLE', 'could not be checked'],
  ])('the answer %i does not mean missing', async (status, code, cause) => {
    const registry = await fakeRegistry();
    registry.intercept = (_, response) => (sendError(response, status, code), true);
    expect(await online(pod(`${registry.host}/app:1`))).toMatchObject([
      { code: 'image-unverifiable', severity: 'unknown', message: expect.stringContaining(cause) },
    ]);
  });

  test("a private image is found with the pod's pull secret, or else its account's", async () => {
    const image = `${closed.host}/app:1`;
    const imagePullSecrets = [{ name: 'pull' }];
    const config = JSON.stringify({ auths: { [closed.host]: { username: 'ci', password: 'word' } } });
    const objects = [
      secret('pull', { '.dockerconfigjson': config }, { namespace: 'shop' }),
      object('v1', 'ServiceAccount', 'puller', { namespace: 'shop', imagePullSecrets }),
    ];
    const inNamespace = (namespace, spec) => online(pod(image, { namespace, spec }), { objects });
    expect(await inNamespace('shop', { imagePullSecrets })).toEqual([]);
    expect(await inNamespace('shop', { serviceAccountName: 'puller' })).toEqual([]);
    expect(await inNamespace('shop', {})).toMatchObject([
      { code: 'image-missing', message: expect.stringContaining('missing or private') },
    ]);
    expect(await inNamespace('bank', { imagePullSecrets })).toMatchObject([
      { code: 'image-unverifiable', message: expect.stringContaining('pull secret pull') },
    ]);
  });

  test('an image needs the wanted platforms on which its pod may be scheduled', async () => {
    const platforms = ['linux/amd64', 'linux/arm64'];
    const image = `${open.host}/app:1.2.3`;
    const on = (arch) => ({ spec: { nodeSelector: { 'kubernetes.io/arch': arch } } });
    const nodeSelectorTerms = [
      { matchExpressions: [{ key: 'kubernetes.io/arch', operator: 'NotIn', values: ['arm64'] }] },
    ];
    const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
    expect(await online(pod(image), { platforms })).toMatchObject([
      { code: 'platform-missing', message: expect.stringContaining('not built for linux/arm64; it has linux/amd64') },
    ]);
    expect(await online(pod(`${open.host}/app:multi`), { platforms })).toEqual([]);
    expect(await online(pod(image, on('amd64')), { platforms })).toEqual([]);
    expect(await online(pod(image, { spec: { affinity } }), { platforms })).toEqual([]);
    expect(summary(await online(pod(image, on('arm64'))))).toEqual(['platform-missing error']);
    expect(() => new Gate({ platforms: ['arm64'] })).toThrow('"arm64" is not a platform');
  });

  test('an image that is never pulled need not be in the registry', async () => {
    const local = deployment('app', `${open.host}/local:1`, { container: { imagePullPolicy: 'Never' } });
    expect(summary(await online(local))).toEqual(['image-missing warning']);
  });

  test('a missing image is not also blamed for its signature', async () => {
    const policy = imagePolicy('**', [{ key: { data: PUBLIC_KEY } }]);
    expect(summary(await judge(policy, `${open.host}/app:9`, { registry: registryClient() }))).toEqual([
      'image-missing error',
    ]);
  });
});

describe('images that another pod will run', () => {
  test('they are errors only where the registry is sure', async () => {
    expect(await online(operator(`${open.host}/app:9.9`))).toMatchObject([
      { code: 'image-missing', severity: 'error', indirect: true },
    ]);
    expect(summary(await online(operator(`${closed.host}/app:1`)))).toEqual(['image-missing warning']);
    expect(summary(await online(database(`${open.host}/app`)))).toEqual(['image-missing warning']);
    expect(summary(await online(database('Ubuntu:22.04')))).toEqual(['invalid-reference warning']);
  });

  test('admission judges their names, and nothing else about the pod', async () => {
    const approved = imagePattern(`${open.host}/*`);
    expect(await judge(kyvernoPolicy(approved), operator('r.example/agent:1'))).toMatchObject([
      { code: 'policy-denied', image: 'r.example/agent:1', indirect: true },
    ]);
    const match = { resources: { kinds: ['Pod'], selector: { matchLabels: { tier: 'db' } } } };
    expect(summary(await judge(kyvernoPolicy({ ...approved, match }), database('r.example/db:1')))).toEqual([
      'policy-not-evaluated unknown',
    ]);
  });

  test('a rule about the custom resource itself names the field at fault', async () => {
    const rule = {
      match: { resources: { kinds: ['Database'] } },
      validate: { pattern: { spec: { image: 'r.example/*' } } },
    };
    const resource = object('db.example/v1', 'Database', 'db', { spec: { image: 'db:1', backupImage: 'backup:1' } });
    expect(await judge(kyvernoPolicy(rule), resource)).toMatchObject([{ image: 'docker.io/library/db:1' }]);
  });
});

test.each([
  object('batch/v1', 'CronJob', 'app', { spec: { jobTemplate: { spec: { template: { spec: pod('a').spec } } } } }),
  { ...deployment('app', 'a'), apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' },
  deployment('app', 'a', { kind: 'StatefulSet' }),
  pod('r.example/a', { spec: { ephemeralContainers: [{ name: 'debug', image: 'a' }] } }),
  pod('r.example/a', { spec: { volumes: [{ name: 'data', image: { reference: 'a' } }] } }),
])('a $kind is refused once for its image', async (workload) => {
  expect(await judge(imagePolicy('r.example/**'), workload)).toMatchObject([
    { severity: 'error', image: 'docker.io/library/a:latest' },
  ]);
});

describe('candidates', () => {
  test("inside its workload a candidate has the workload's spelling and labels, and is judged alone", async () => {
    const match = { resources: { kinds: ['Pod'], selector: { matchLabels: { app: 'app' } } } };
    const gate = await gateWith(kyvernoPolicy({ ...imagePattern('redis:7*'), match }));
    const workload = deployment('app', 'redis:7.0', { pod: { initContainers: [{ name: 'init', image: 'busybox' }] } });
    const candidate = (tag, options) => gate.judgeCandidate(parseReference(`docker.io/library/redis:${tag}`), options);
    expect(await candidate('7.2', { workload })).toEqual([]);
    expect(await candidate('8.0', { workload })).toMatchObject([
      { code: 'policy-denied', subject: { container: 'app' } },
    ]);
    expect(summary(await candidate('8.0', { namespace: 'shop' }))).toEqual(['policy-not-evaluated unknown']);
  });

  test('many applications that share an image cost one request', async () => {
    const registry = await fakeRegistry();
    registry.push('app:1');
    const gate = await gateWith(imagePolicy('**'), { registry: registryClient() });
    const image = parseReference(`${registry.host}/app:1`);
    const findings = await Promise.all(
      Array.from({ length: 50 }, (_, index) => gate.judgeCandidate(image, { namespace: `team-${index}` })),
    );
    expect(findings.flat()).toEqual([]);
    expect(requestLines(registry).filter((line) => line.includes('manifests'))).toHaveLength(1);
  });
});
