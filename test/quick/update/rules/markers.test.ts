import { describe, expect, test } from 'vitest';
import { FluxObjects } from '../../../../src/update/rules/flux.js';
import { markerRules, mayHoldMarkers } from '../../../../src/update/rules/markers.js';
import { object } from '../../../support/objects.js';
import { manifestOf } from '../../../support/rules.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const read = (text, manifests = [], file = 'apps/web.yaml') => markerRules(text, file, new FluxObjects(manifests));
const placesIn = (text, { places }) => places.map(({ part, node }) => `${part} ${text.slice(node.start, node.end)}`);

describe("Lockstep's comment", () => {
  test.each([
    ['image: host:5000/app:1.2.0 # lockstep: ~1.2', 'host:5000/app', ['whole host:5000/app:1.2.0'], { tag: '1.2.0' }],
    ['image: "redis:7" # pinned # lockstep: 7 # why', 'redis', ['whole redis:7'], { tag: '7' }],
    ['image: redis #lockstep:', 'redis', ['whole redis'], {}],
    [`- 'a/b:1@${DIGEST}'\t# lockstep: *`, 'a/b', [`whole a/b:1@${DIGEST}`], { tag: '1', digest: DIGEST }],
    ['{\n  "image": "a/b:1", # lockstep: *\n}', 'a/b', ['whole a/b:1'], { tag: '1' }],
    ['v: 1.10 # lockstep: 1.x image=host:5000/app', 'host:5000/app', ['version 1.10'], { tag: '1.10' }],
    ['registry: host:5000\nrepository: a/b\ntag: "" # lockstep:', 'host:5000/a/b', ['version '], {}],
    ['image:\n  name: a/b\n  tag: v1 # lockstep:', 'a/b', ['version v1'], { tag: 'v1' }],
    ['image: a/b\nimageTag: v1 # lockstep:', 'a/b', ['version v1'], { tag: 'v1' }],
    ['images:\n- name: web\n  newName: a/b\n  newTag: v1 # lockstep:', 'a/b', ['version v1'], { tag: 'v1' }],
    ['images:\n- name: a/b\n  newTag: v1 # lockstep:', 'a/b', ['version v1'], { tag: 'v1' }],
    ['x: &x {repository: a/b}\ny:\n  <<: *x\n  tag: v1 # lockstep:', 'a/b', ['version v1'], { tag: 'v1' }],
    [
      `repository: a/b\ntag: v1 # lockstep:\ndigest: ${DIGEST}`,
      'a/b',
      ['tag v1', `digest ${DIGEST}`],
      { tag: 'v1', digest: DIGEST },
    ],
    ['repository: a/b\ntag: v1 # lockstep:\ndigest: ""', 'a/b', ['version v1'], { tag: 'v1' }],
    ['repository: a/b\ntag: v1 # lockstep: digest\ndigest: ""', 'a/b', ['tag v1', 'digest '], { tag: 'v1' }],
  ])('%j', async (clean, name, places, current) => {
    for (const text of [clean, `${clean}\n`.replaceAll('\n', '\r\n'), `a: 🙂\n---\n${clean}\n`]) {
      const { rules, findings } = await read(text);
      expect(findings).toEqual([]);
      expect(rules.map((rule) => [rule.image.name, placesIn(text, rule), rule.current])).toEqual([
        [name, places, current],
      ]);
    }
  });

  test.each([
    [
      '>=1.2, <2 minimum-age=3d allow-downgrade',
      { range: '>=1.2, <2', minimumAgeMs: 259_200_000, allowDowngrade: true },
    ],
    [
      '"^1" suffix=drop hold-rollback=false pin-digest=once',
      { range: '^1', suffix: 'any', holdRollback: false, pinDigest: 'once' },
    ],
    [
      "numeric filter='^b (\\d+) #$' sort-key=$1 order=desc",
      { strategy: 'numeric', filter: '^b (\\d+) #$', sortKey: '$1', reversed: true },
    ],
    [
      'strategy=latest ignore=a*,b platforms=linux/arm64',
      { strategy: 'newest-build', ignoreGlobs: ['a*', 'b'], platforms: ['linux/arm64'] },
    ],
  ])('options: %s', async (comment, policy) => {
    expect((await read(`image: a/b:1 # lockstep: ${comment}`)).rules[0].policy).toEqual({
      strategy: 'semver',
      ...policy,
    });
  });

  test('the digest strategy follows the tag on its line, and the rule names its object', async () => {
    const { rules } = await read(
      'apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nimage: a/b:main # lockstep: digest',
    );
    expect(rules).toMatchObject([
      { image: { tag: 'main' }, subject: { kind: 'Pod', name: 'web' }, location: { file: 'apps/web.yaml', line: 4 } },
    ]);
  });

  test.each([
    'script: |\n  image: a/b:1 # lockstep: ~1\n  # lockstep: ~1\n',
    'script: >-\n  # {"$imagepolicy": "a:b"}\nnext: 1\n',
    'note: "image: a/b:1 # lockstep: ~1"',
    "note: 'first\n  a/b:1 # lockstep: ~1\n  last'",
    '"a # lockstep: ~1": 1',
    'url: https://example.com/#lockstep:1',
    'a: 1\n# image: a/b:1 # lockstep: ~1',
  ])('%j holds no marker', async (text) => expect(await read(text)).toEqual({ rules: [], findings: [] }));

  test('a marker just after a block scalar is one', async () => {
    expect((await read('a: |\n  text # x\nimage: a/b:1 # lockstep: ~1')).rules).toHaveLength(1);
  });

  test('a file without markers is not parsed', async () => {
    expect(mayHoldMarkers('lockstep: {{')).toBe(false);
    expect(await read('lockstep: {{')).toEqual({ rules: [], findings: [] });
  });

  test.each([
    ['image: a/b:1 # lockstep: ~1.2.3.4', 'is not a version range'],
    ['image: a/b:1 # lockstep: digets', 'Write "digest"'],
    ['image: a/b:1 # lockstep: digest ~1', 'has no meaning for digest'],
    ['image: a/b:1 # lockstep: fliter=a', 'Write "filter"'],
    ['image: a/b:1 # lockstep: filter=(', 'is not a regular expression'],
    ['image: a/b:1 # lockstep: filter="a', 'quote after filter= is not closed'],
    ['image: a/b:1 # lockstep: ~1 range=2', 'given twice'],
    ['image: a/b:1 # lockstep: image=a/c', 'is not the image that the line names'],
    ['image: A/B:1 # lockstep: ~1', 'does not name an image'],
    ['tag: v1 # lockstep: ~1\nname: web', 'which image it belongs to'],
    ['tag: a b # lockstep: image=a/b', 'neither an image nor a tag'],
    ['repository: a/b # lockstep: ~1\ntag: v1', 'Move the comment'],
    ['tag: # lockstep: image=a/b', 'follows no value'],
    ['# lockstep: ~1\nimage: a/b:1', 'follows no value'],
    ['image: | # lockstep: ~1\n  a/b:1', 'follows no value'],
  ])('%j is invalid, and the next rule goes on', async (text, cause) => {
    const { rules, findings } = await read(`first: a/first:1 # lockstep: ~1\n${text}\n`);
    expect(rules.map(({ image }) => image.path)).toEqual(['a/first']);
    expect(findings).toMatchObject([{ code: 'invalid-config', severity: 'error', location: { line: 2 } }]);
    expect(`${findings[0].message} ${findings[0].fix}`).toContain(cause);
  });

  test.each([
    ['image: a/b:1 # Lockstep: ~1', '# lockstep: ~1'],
    ['image: a/b:1 # LOCKSTEP:', '# lockstep:'],
    ['image: a/b:1 # lockstep ~1', '# lockstep: ~1'],
    ['image: a/b:1 # lockstep', '# lockstep:'],
    ['image: a/b:1 # lockstep : >=1.2, <2 || 3.x # why', '# lockstep: >=1.2, <2 || 3.x'],
    ['image: a/b:1 # lockstep=digest', '# lockstep: digest'],
    ['image: a/b:1 # pinned # lock-step: numeric filter="a b"', '# lockstep: numeric filter="a b"'],
    ['image: a/b:1 #lokstep: ^1 allow-downgrade', '# lockstep: ^1 allow-downgrade'],
    ['# Lockstep: ~1\nimage: a/b:1', '# lockstep: ~1'],
    ['image: a/b:1 # {"$imagePolicy": "a:b"}', '# {"$imagepolicy": "NAMESPACE:NAME"}'],
    ['image: a/b:1 # {"imagepolicy": "a:b"}', '# {"$imagepolicy": "NAMESPACE:NAME"}'],
    ['image: a/b:1 # "$imagepolicy": "a:b"', '# {"$imagepolicy": "NAMESPACE:NAME"}'],
  ])('%j is almost a marker, and is reported', async (clean, intended) => {
    for (const text of [`a: 1\n${clean}`, `a: 1\n${clean}\n`.replaceAll('\n', '\r\n')]) {
      const { rules, findings } = await read(text);
      expect(rules).toEqual([]);
      expect(findings).toMatchObject([{ code: 'invalid-config', severity: 'error', location: { line: 2 } }]);
      expect(findings[0].fix.split('\n')[1]).toBe(intended);
    }
  });

  test.each([
    '# Lockstep',
    '# Lockstep: values for the chart',
    '# Lockstep ----------',
    '# LOCKSTEP ====',
    '# Lockstep 0.1.0',
    '# lockstep --interval=2m',
    '# lockstep enabled=true',
    'uses: org/lockstep@abc123 # lockstep v0.1.0',
    'port: 9090 # lockstep',
    'replicas: 1 # Lockstep needs 1 replica',
    'image: a/b:1 # locked: 1.2',
    'image: a/b:1 # imagePolicy: Always',
    '# image: a/b:1 # Lockstep: ~1',
    'note: "a # Lockstep: ~1 # b"',
    'script: |\n  a # lockstep ~1',
  ])('%j is not taken for a slip', async (text) => {
    expect((await read(text)).findings).toEqual([]);
    expect((await read(`first: a/b:1 # lockstep: ~1\n${text}`)).findings).toEqual([]);
  });

  test('a broken file with a marker is reported', async () => {
    const { findings } = await read('a: 1\nimage: {{ .Values.image }} # lockstep: ~1');
    expect(findings).toMatchObject([{ code: 'invalid-config', location: { file: 'apps/web.yaml', line: 2 } }]);
  });
});

describe("Flux's markers", () => {
  const flux = (kind, spec, { file = 'flux.yaml', ...metadata } = {}) =>
    manifestOf(object('image.toolkit.fluxcd.io/v1', kind, 'web', { namespace: 'flux', ...metadata, spec }), file);
  const repository = (spec, metadata) => flux('ImageRepository', { image: 'host:5000/web', ...spec }, metadata);
  const policy = (spec, metadata) =>
    flux(
      'ImagePolicy',
      { imageRepositoryRef: { name: 'web' }, policy: { semver: { range: '1.x' } }, ...spec },
      metadata,
    );
  const automation = (spec, metadata) => flux('ImageUpdateAutomation', spec, metadata);
  const mark = (part = '') => `# {"$imagepolicy": "flux:web${part}"}`;
  const whole = `image: host:5000/web:1.0.0 ${mark()}`;

  test('a rule takes its settings from the three objects', async () => {
    const { rules, findings } = await read(whole, [
      repository({ secretRef: { name: 'pull' }, exclusionList: ['-rc{1,2}$'] }),
      policy(
        {
          policy: { numerical: { order: 'desc' } },
          filterTags: { pattern: '^main-(?P<ts>\\d+)', extract: '$ts' },
          digestReflectionPolicy: 'Always',
        },
        { annotations: { 'lockstep/minimum-age': '1s' } },
      ),
      automation({
        update: { path: './apps/' },
        git: {
          checkout: { ref: { branch: 'main' } },
          push: { branch: 'images' },
          commit: {
            author: { email: 'bot@example.com' },
            messageTemplate: 'Update',
            messageTemplateValues: { a: 'b' },
          },
        },
      }),
    ]);
    expect(findings).toEqual([]);
    expect(rules).toMatchObject([
      {
        alias: 'flux:web',
        pullSecret: 'pullsecret:flux/pull',
        policy: {
          strategy: 'numeric',
          reversed: true,
          sortKey: '$ts',
          pinDigest: 'always',
          ignoreRegexps: ['-rc{1,2}$'],
          minimumAgeMs: 1000,
        },
        automation: {
          path: 'apps',
          baseBranch: 'main',
          pushBranch: 'images',
          author: { email: 'bot@example.com' },
          messageTemplate: 'Update',
          messageValues: { a: 'b' },
        },
      },
    ]);
  });

  test('the parts of one reference are one rule, and each reference has its own current value', async () => {
    const text = [
      'a:',
      `  tag: 1.0.0 ${mark(':tag')}`,
      '  x: a long way further down',
      `  repository: host:5000/web ${mark(':name')}`,
      `  digest: ${DIGEST} ${mark(':digest')}`,
      'b:',
      `  tag: "1.1.0" ${mark(':tag')}`,
      `c: old.example/web:1.2.0 ${mark()}`,
    ].join('\n');
    const { rules } = await read(text, [repository(), policy()]);
    expect(rules.map((rule) => [placesIn(text, rule), rule.current, rule.policy.pinDigest])).toEqual([
      [['tag 1.0.0', 'name host:5000/web', `digest ${DIGEST}`], { tag: '1.0.0', digest: DIGEST }, 'once'],
      [['tag 1.1.0'], { tag: '1.1.0' }, undefined],
      [['whole old.example/web:1.2.0'], { tag: '1.2.0', elsewhere: true }, undefined],
    ]);
  });

  test('no digest is asked for where there is no place for one, and a name that is right needs no rule', async () => {
    const objects = [repository(), policy({ digestReflectionPolicy: 'IfNotPresent' })];
    expect((await read(`tag: 1.0.0 ${mark(':tag')}`, objects)).rules[0].policy.pinDigest).toBeUndefined();
    expect(await read(`name: host:5000/web ${mark(':name')}`, objects)).toEqual({ rules: [], findings: [] });
  });

  test('of two policies with one name, the nearer counts', async () => {
    const objects = ['1.x', '2.x'].flatMap((range) => {
      const file = `clusters/${range}/flux.yaml`;
      return [repository({}, { file, namespace: undefined }), policy({ policy: { semver: { range } } }, { file })];
    });
    expect((await read(whole, objects, 'clusters/2.x/web.yaml')).rules[0].policy.range).toBe('2.x');
    expect((await read(whole, objects)).findings[0].message).toContain('defined twice');
  });

  test("another namespace's repository must allow access", async () => {
    const borrowing = policy({ imageRepositoryRef: { name: 'web', namespace: 'shared' } });
    const lending = (spec) => read(whole, [borrowing, repository(spec, { namespace: 'shared' })]);
    expect((await lending({})).findings[0].message).toContain('allow access from flux');
    expect((await lending({ accessFrom: { namespaceSelectors: [{ matchLabels: {} }] } })).rules).toHaveLength(1);
  });

  test.each([
    ['the ImagePolicy web is suspended', [repository(), policy({ suspend: true })]],
    ['the ImageRepository web is suspended', [repository({ suspend: true }), policy()]],
    ['the ImageUpdateAutomation web is suspended', [repository(), policy(), automation({ suspend: true })]],
    ['no ImageUpdateAutomation', [repository(), policy(), automation({ update: { path: './app' } })]],
    ['no ImageUpdateAutomation', [repository(), policy(), automation({}, { namespace: 'other' })]],
    ['no ImageUpdateAutomation', [repository(), policy(), automation({ policySelector: { matchLabels: { a: 'b' } } })]],
  ])('what Flux would leave alone is left, with a note: %s', async (why, objects) => {
    expect(await read(whole, objects)).toMatchObject({
      rules: [],
      findings: [{ code: 'update-held', severity: 'info', message: expect.stringContaining(why) }],
    });
  });

  test.each([
    ['the ImagePolicy flux/web is not defined', whole, [], 'apps/web.yaml'],
    ['is malformed', `tag: 1 ${mark(':version')}`, [], 'apps/web.yaml'],
    ['is malformed', 'tag: 1 # {"$imagepolicy": "web"}', [], 'apps/web.yaml'],
    ['the ImageRepository flux/web is not defined', whole, [policy()], 'flux.yaml'],
    ['has a tag or a digest', whole, [policy(), repository({ image: 'a/b:1' })], 'flux.yaml'],
    ['is not a regular expression', whole, [policy(), repository({ exclusionList: ['('] })], 'flux.yaml'],
    ['has no field "filterTag"', whole, [policy({ filterTag: {} }), repository()], 'flux.yaml'],
    ['has no range', whole, [policy({ policy: { semver: {} } }), repository()], 'flux.yaml'],
    ['range is not text', whole, [policy({ policy: { semver: { range: 1.1 } } }), repository()], 'flux.yaml'],
    ['has no policy', whole, [policy({ policy: {} }), repository()], 'flux.yaml'],
  ])('invalid: %s', async (cause, text, objects, file) => {
    expect(await read(text, objects)).toMatchObject({
      rules: [],
      findings: [{ code: 'invalid-config', message: expect.stringContaining(cause), location: { file } }],
    });
  });
});
