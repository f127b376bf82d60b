// ClusterImagePolicies. The webhook resolves a tag before it matches and the tester does not, so all images are pinned.
import { measure } from '../measure.js';
import { fileWith, HOST, KEYS, pod, SIGNED, verdictsOf } from './judge.js';

const PINNED = [
  'redis',
  'library/redis:7',
  'docker.io/team/app',
  'r.example/aa',
  'r.example/aa/b:1',
  'r.example:5000/a/b/c',
].map((name) => `${name}@sha256:${'ab'.repeat(32)}`);
const GLOBS = [
  ...[
    '**',
    '*',
    '*/*',
    'redis*',
    'redis@*',
    'team/*',
    'docker.io/**',
    'index.docker.io/**',
    'index.docker.io/library/*',
  ],
  ...[
    'r.example/*',
    'r.example/**',
    'r.example/aa',
    'r.example/aa/b',
    'r.example/aa/b:*',
    'r.example/aa/b@*',
    'r.example/aa**',
  ],
  ...['r.example*/**', '**/b@*', 'r.example:5000/*/*/*', 'r.ex.mple/**'],
];
const [PASS, FAIL] = ['pass', 'fail'].map((action) => ({ static: { action } }));
const [OURS, OTHER] = KEYS.map((data) => ({ key: { data } }));
const attesting = (predicateType) => ({ ...OURS, attestations: [{ name: 'result', predicateType }] });
const policy = (glob, authorities, more) => ({ images: [{ glob }], authorities, ...more });
const matching = (match) => [
  policy('**', [PASS]),
  policy('r.example/**', [FAIL], { match: [{ version: 'v1', ...match }] }),
];

const BY_NAME = [
  ...GLOBS.map((glob) => [policy(glob, [PASS])]),
  [policy('**', [PASS]), policy('r.example/aa/**', [FAIL])],
  [policy('**', [FAIL], { mode: 'warn' })],
  matching({ resource: 'pods' }),
  matching({ resource: 'deployments', group: 'apps' }),
  ...['web', 'db'].map((tier) => matching({ resource: 'pods', selector: { matchLabels: { tier } } })),
];
const ALL = `${HOST}/**`;
const BY_SIGNATURE = [
  [policy(ALL, [OURS])],
  [policy(ALL, [OURS, OTHER])],
  [policy(ALL, [OURS]), policy(ALL, [OTHER])],
  [policy(ALL, [OTHER], { mode: 'warn' })],
  [policy(ALL, [{ ...OURS, source: [{ oci: `${HOST}/signing/signed` }] }])],
  [policy(ALL, [{ key: { ...OURS.key, hashAlgorithm: 'sha512' } }])],
  [policy(ALL, [attesting('custom')])],
  [policy(ALL, [attesting('spdx')])],
];

export async function compare(binary) {
  const results = [];
  for (const [specsOfEach, images, flags] of [
    [BY_NAME, PINNED, ['--offline']],
    [BY_SIGNATURE, SIGNED, []],
  ]) {
    const pods = images.map((image, index) => pod(`pod-${index}`, image, { labels: { tier: 'web' } }));
    for (const specs of specsOfEach) {
      const kind = { apiVersion: 'policy.sigstore.dev/v1beta1', kind: 'ClusterImagePolicy' };
      const file = fileWith(specs.map((spec, index) => ({ ...kind, metadata: { name: `policy-${index}` }, spec })));
      const ours = await verdictsOf(file, pods, flags);
      for (const [index, image] of images.entries()) {
        const args = ['--policy', file, '--image', image, '--resource', fileWith([pods[index]])];
        const { status, stdout, stderr } = await measure(binary, args);
        if (status !== 0 && !stdout.includes('"errors"')) throw new Error(`${JSON.stringify(specs)}: ${stderr}`);
        // The tester prints no warnings unless it also refuses.
        const name = `${image} under ${JSON.stringify(specs).replace(/-----BEGIN.*?END/g, '…')}`;
        results.push({
          name,
          ours: ours[index].replace('warned', 'admitted'),
          theirs: status ? 'refused' : 'admitted',
        });
      }
    }
  }
  return results;
}
