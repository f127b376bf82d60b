import { describe, expect, test } from 'vitest';
import { DIGEST, imagePattern, judge, kyvernoPolicy, namespace, pod, PUBLIC_KEY, verdict } from '../../support/gate.js';
import { configMap, deployment, object } from '../../support/objects.js';

const APPROVED = imagePattern('r.example/*');
const attestors = [{ entries: [{ keys: { publicKeys: PUBLIC_KEY } }] }];
const inShop = (image, options) => deployment('app', image, { namespace: 'shop', ...options });
const containersOf = (findings) => findings.map(({ subject }) => subject.container);
const withSidecars = inShop('r.example/app:1', {
  pod: {
    initContainers: [
      { name: 'good', image: 'r.example/init:1' },
      { name: 'bad', image: 'redis:7' },
    ],
  },
});

describe('patterns', () => {
  test.each([
    ['a.example/* | b.example/*', 'b.example/x/y:1', 'admitted'],
    ['docker.io/*', 'redis:7', 'error'],
    ['!*:latest & *:*', 'redis:latest', 'error'],
    ['!*:latest & *:*', 'redis', 'error'],
    ['!*:latest & *:*', 'redis:7', 'admitted'],
    ['redis:?', 'redis:77', 'error'],
  ])('%s gives %s the verdict %s', async (pattern, image, expected) => {
    expect(await verdict(kyvernoPolicy(imagePattern(pattern)), image)).toBe(expected);
  });

  test('only the container at fault is named, and the fix widens the pattern', async () => {
    const findings = await judge(kyvernoPolicy(APPROVED), withSidecars);
    expect(containersOf(findings)).toEqual(['bad']);
    expect(findings[0].fix).toMatch(/policy\.yaml:20:\nimage: "r\.example\/\* \| redis:\*"$/);
  });

  test('a forbidden tag is not mended by widening the pattern', async () => {
    const [{ fix }] = await judge(kyvernoPolicy(imagePattern('!*:latest')), 'redis:latest');
    expect(fix).toMatch(/^Use a tag or digest/);
  });

  test.each([
    [{ containers: [{ '(name)': 'other', image: 'r.example/*' }] }, 'admitted'],
    [{ containers: [{ '(name)': 'app', image: 'r.example/*' }] }, 'error'],
    [{ containers: [{ '<(image)': 'redis*' }], imagePullSecrets: [{ name: 'hub' }] }, 'error'],
    [{ containers: [{ '<(image)': 'nginx*' }], imagePullSecrets: [{ name: 'hub' }] }, 'admitted'],
    [{ '^(containers)': [{ image: 'nginx*' }] }, 'error'],
    [{ '^(containers)': [{ image: 'redis*' }] }, 'admitted'],
    [{ containers: [{ '(image)': 'redis*', 'X(name)': null }] }, 'error'],
    [{ containers: [{ '(image)': '*:latest', imagePullPolicy: 'Always' }] }, 'admitted'],
    [{ containers: [{ '(image)': 'redis*', resources: { limits: { memory: '<=1Gi', cpu: '100m-1' } } }] }, 'admitted'],
    [{ containers: [{ '(image)': 'redis*', resources: { limits: { memory: '>1Gi' } } }] }, 'error'],
  ])('anchors: %j gives %s', async (spec, expected) => {
    const containers = [{ name: 'app', image: 'redis:latest', resources: { limits: { memory: '1024Mi', cpu: 0.5 } } }];
    expect(await verdict(kyvernoPolicy({ validate: { pattern: { spec } } }), pod('', { spec: { containers } }))).toBe(
      expected,
    );
  });

  test('anyPattern needs one pattern to fit the whole pod', async () => {
    const anyPattern = ['r.example/*', 'redis:*'].map((image) => imagePattern(image).validate.pattern);
    expect(await verdict(kyvernoPolicy({ validate: { anyPattern } }), 'redis:7')).toBe('admitted');
    expect(await verdict(kyvernoPolicy({ validate: { anyPattern } }), withSidecars)).toBe('error');
  });

  test('rules about other things are left alone', async () => {
    const rules = [
      { validate: { pattern: { metadata: { labels: { team: '?*' } } } } },
      { validate: { pattern: { spec: { containers: [{ '(image)': '*', imagePullPolicy: 'Never' }] } } } },
      {
        mutate: { patchStrategicMerge: { spec: { containers: [{ '(image)': 'redis*', imagePullPolicy: 'Always' }] } } },
      },
    ];
    expect(await verdict(kyvernoPolicy(rules), 'redis:7')).toBe('admitted');
  });
});

describe('loops and conditions', () => {
  const list = 'request.object.spec.[initContainers, containers][]';
  const denying = (key, operator, value) => ({ deny: { conditions: { all: [{ key, operator, value }] } } });

  test.each([
    { foreach: [{ list, pattern: { image: 'r.example/*' } }] },
    { foreach: [{ list, ...denying('{{ element.image }}', 'AnyNotIn', ['r.example/*']) }] },
    { foreach: [{ list, ...denying("{{ regex_match('^r[.]example/', '{{ element.image }}') }}", 'Equals', false) }] },
    denying('{{ images.[containers, initContainers][].*.registry[] }}', 'AnyNotIn', '["r.example"]'),
    {
      cel: {
        expressions: [{ expression: "object.spec.?initContainers.orValue([]).all(c, c.image.startsWith('r.'))" }],
      },
    },
  ])('%j finds the container at fault', async (validate) => {
    const findings = await judge(kyvernoPolicy({ validate }), withSidecars);
    expect(findings).toMatchObject([{ severity: 'error', subject: { container: 'bad' } }]);
  });

  test('a ConfigMap in the context is read, and its absence is no pass', async () => {
    const context = [{ name: 'allowed', configMap: { name: 'registries', namespace: 'ops' } }];
    const policy = kyvernoPolicy({
      context,
      validate: denying('{{ images.containers.*.registry }}', 'AnyNotIn', '{{ allowed.data.list }}'),
    });
    const known = [policy, configMap('registries', { list: '["r.example"]' }, { namespace: 'ops' })];
    expect([
      await verdict(known, 'r.example/a'),
      await verdict(known, 'a'),
      await verdict(policy, 'r.example/a'),
    ]).toEqual(['admitted', 'error', 'unknown']);
  });

  test('a default does not hide a lookup that was not made', async () => {
    const context = [{ name: 'data', imageRegistry: { reference: '{{ element.image }}' } }];
    const foreach = [{ list, context, ...denying("{{ data.user || '' }}", 'Equals', 'root') }];
    expect(await verdict(kyvernoPolicy({ validate: { foreach } }), 'a')).toBe('unknown');
  });

  test.each([
    ["{{ request.operation || 'BACKGROUND' }}", 'NotEquals', 'DELETE', 'error'],
    ['{{ request.operation }}', 'Equals', 'UPDATE', 'error'],
    ['{{ request.namespace }}', 'AnyIn', ['prod-*'], 'admitted'],
    ["{{ request.object.metadata.labels.app || '' }}", 'Equals', 'app', 'error'],
    ['{{ request.object.spec.containers | length(@) }}', 'GreaterThan', 1, 'admitted'],
    ['{{ request.userInfo.username }}', 'Equals', 'admin', 'unknown'],
  ])('the precondition %s %s %s gives %s', async (key, operator, value, expected) => {
    const preconditions = { all: [{ key, operator, value }] };
    expect(await verdict(kyvernoPolicy({ ...APPROVED, preconditions }), inShop('redis'))).toBe(expected);
  });
});

describe('who is judged', () => {
  const objects = [namespace('shop', { env: 'prod' })];

  test.each([
    [{ namespaces: ['sh*'] }, 'error'],
    [{ namespaces: ['bank'] }, 'admitted'],
    [{ names: ['app-*'] }, 'error'],
    [{ selector: { matchLabels: { app: 'a*' } } }, 'error'],
    [{ selector: { matchLabels: { app: 'db' } } }, 'admitted'],
    [{ namespaceSelector: { matchLabels: { env: 'dev' } } }, 'admitted'],
    [{ operations: ['DELETE'] }, 'admitted'],
    [{ kinds: ['v1/Pod'] }, 'error'],
    [{ kinds: ['Pod/exec'] }, 'admitted'],
  ])('matching %j gives %s, and excluding it the opposite', async (fields, expected) => {
    const block = { any: [{ resources: { kinds: ['Pod'], ...fields } }] };
    expect(await verdict(kyvernoPolicy({ ...APPROVED, match: block }), inShop('redis'), { objects })).toBe(expected);
    expect(await verdict(kyvernoPolicy({ ...APPROVED, exclude: block }), inShop('redis'), { objects })).toBe(
      expected === 'error' ? 'admitted' : 'error',
    );
  });

  test("an administrator's exemption does not reach the controller that makes the pods", async () => {
    const policy = kyvernoPolicy({ ...APPROVED, exclude: { any: [{ clusterRoles: ['cluster-admin'] }] } });
    expect([await verdict(policy, inShop('redis')), await verdict(policy, 'redis')]).toEqual(['error', 'unknown']);
  });

  test('without generated rules the workload is accepted and its pods are not', async () => {
    const annotations = { 'pod-policies.kyverno.io/autogen-controllers': 'none' };
    expect((await judge(kyvernoPolicy(APPROVED, { annotations }), inShop('redis')))[0].message).toContain(
      'The apply succeeds',
    );
    expect((await judge(kyvernoPolicy(APPROVED), inShop('redis')))[0].message).not.toContain('The apply succeeds');
  });

  test('a Policy keeps to its namespace', async () => {
    const policyIn = (name) => kyvernoPolicy(APPROVED, { kind: 'Policy', namespace: name });
    expect([await verdict(policyIn('shop'), inShop('a')), await verdict(policyIn('bank'), inShop('a'))]).toEqual([
      'error',
      'admitted',
    ]);
  });

  test("kube-system is filtered out, unless Kyverno's ConfigMap says otherwise", async () => {
    const system = pod('redis', { namespace: 'kube-system' });
    const policies = [kyvernoPolicy(APPROVED), configMap('kyverno', { resourceFilters: '[*/*,shop,*]' })];
    expect(await verdict(policies[0], system)).toBe('admitted');
    expect([await verdict(policies, system), await verdict(policies, inShop('redis'))]).toEqual(['error', 'admitted']);
  });

  test('an exception must name the generated rule too', async () => {
    const match = { any: [{ resources: { kinds: ['Pod', 'Deployment'], names: ['app*'] } }] };
    const waiving = (...ruleNames) => [
      kyvernoPolicy(APPROVED),
      object('kyverno.io/v2', 'PolicyException', 'app', {
        spec: { exceptions: [{ policyName: 'images', ruleNames }], match },
      }),
    ];
    expect(await verdict(waiving('approved', 'autogen-approved'), inShop('redis'))).toBe('admitted');
    expect(await verdict(waiving('approved'), inShop('redis'))).toBe('error');
  });

  test.each([
    [{ validationFailureAction: undefined }, {}, 'warning'],
    [{ validationFailureAction: 'enforce' }, {}, 'error'],
    [{}, { failureAction: 'Audit' }, 'warning'],
    [{ validationFailureActionOverrides: [{ action: 'Audit', namespaces: ['sh*'] }] }, {}, 'warning'],
    [
      {},
      {
        failureAction: 'Audit',
        failureActionOverrides: [{ action: 'Enforce', namespaceSelector: { matchLabels: { env: 'prod' } } }],
      },
      'error',
    ],
  ])('the actions %j and %j give %s', async (spec, fields, expected) => {
    const policy = kyvernoPolicy({ validate: { ...APPROVED.validate, ...fields } }, { spec });
    expect(await verdict(policy, inShop('redis'), { objects })).toBe(expected);
  });

  test('a rule that rewrites images leaves the verdict open', async () => {
    const patchStrategicMerge = {
      spec: { containers: [{ name: '{{ element.name }}', image: 'r.example/{{ element.image }}' }] },
    };
    const mirror = {
      name: 'mirror',
      mutate: { foreach: [{ list: 'request.object.spec.containers', patchStrategicMerge }] },
    };
    expect(await judge(kyvernoPolicy([mirror, APPROVED]), 'redis')).toMatchObject([
      { code: 'policy-not-evaluated', message: expect.stringContaining('rule mirror') },
    ]);
  });
});

describe('verifyImages, offline', () => {
  const verifying = (entry) => ({ name: 'signed', verifyImages: [{ attestors, ...entry }] });

  test.each([
    [{ imageReferences: ['docker.io/redis:*'] }, 'redis:7', 'unknown'],
    [{ imageReferences: ['docker.io/library/*'] }, 'redis:7', 'admitted'],
    [{ imageReferences: ['r.example/a:*'] }, `r.example/a:1@${DIGEST}`, 'admitted'],
    [{ image: 'r.example/*' }, 'r.example/a/b', 'unknown'],
    [{ imageReferences: ['*'], mutateDigest: false }, 'a:1', 'error'],
    [{ imageReferences: ['*'], attestors: [], required: false }, 'a:1', 'admitted'],
  ])('%j gives %s the verdict %s', async (entry, image, expected) => {
    expect(await verdict(kyvernoPolicy(verifying(entry)), image)).toBe(expected);
  });

  test('a skipped image is not verified, even with attestations alone', async () => {
    const attestations = [{ type: 'https://slsa.dev/provenance/v1', attestors }];
    const policy = kyvernoPolicy(
      verifying({
        imageReferences: ['r.example/kube/*'],
        skipImageReferences: ['r.example/kube/x*'],
        attestors: [],
        attestations,
      }),
    );
    expect([await verdict(policy, 'r.example/kube/xy:1'), await verdict(policy, 'r.example/kube/y:1')]).toEqual([
      'admitted',
      'unknown',
    ]);
  });

  test('validation sees the digest that verification adds', async () => {
    const pinning = verifying({ imageReferences: ['r.example/*'], attestors: [], required: false });
    const policy = kyvernoPolicy([pinning, imagePattern('*@sha256:*')]);
    expect([await verdict(policy, inShop('r.example/a:1')), await verdict(policy, inShop('a:1'))]).toEqual([
      'admitted',
      'error',
    ]);
  });
});
