import { join } from 'node:path';
import { Gate } from '../../src/gate/gate.js';
import { loadPolicies } from '../../src/gate/policies.js';
import { parseManifests } from '../../src/manifests/manifest.js';
import { scratch } from './files.js';
import { object, toYaml } from './objects.js';

export const DIGEST = `sha256:${'ab'.repeat(32)}`;
export const PUBLIC_KEY = '-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n';
export const STATIC_PASS = [{ static: { action: 'pass' } }];

export const namespace = (name, labels) => object('v1', 'Namespace', name, { labels });

export function pod(image, { spec, ...metadata } = {}) {
  return object('v1', 'Pod', 'app', { ...metadata, spec: { containers: [{ name: 'app', image }], ...spec } });
}

export function imagePolicy(globs, authorities = STATIC_PASS, { name = 'images', ...spec } = {}) {
  const images = [globs].flat().map((glob) => ({ glob }));
  return object('policy.sigstore.dev/v1beta1', 'ClusterImagePolicy', name, { spec: { images, authorities, ...spec } });
}

/** An enforcing ClusterPolicy whose rules match pods unless they say otherwise. */
export function kyvernoPolicy(rules, { kind = 'ClusterPolicy', name = 'images', spec, ...metadata } = {}) {
  const match = { any: [{ resources: { kinds: ['Pod'] } }] };
  const whole = [rules].flat().map((rule) => ({ name: 'approved', match, ...rule }));
  return object('kyverno.io/v1', kind, name, {
    ...metadata,
    spec: { validationFailureAction: 'Enforce', rules: whole, ...spec },
  });
}

export function imagePattern(image) {
  return { validate: { pattern: { spec: { containers: [{ image }], '=(initContainers)': [{ image }] } } } };
}

export function constraint(kind, parameters, spec = {}) {
  return object('constraints.gatekeeper.sh/v1beta1', kind, 'repos', { spec: { parameters, ...spec } });
}

export function podRules(resources = ['pods'], apiGroups = ['']) {
  return { resourceRules: [{ apiGroups, apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources }] };
}

/** A gate whose policies were read from a file called policy.yaml. */
export async function gateWith(policies, options = {}) {
  const path = join(scratch({ 'policy.yaml': policies }), 'policy.yaml');
  return new Gate({ policies: await loadPolicies({ paths: [path] }), ...options });
}

export function judgeWith(gate, workload) {
  return gate.judge(parseManifests(toYaml(workload), 'app.yaml')[0]);
}

/** The findings for a workload, or for a pod with an image. */
export async function judge(policies, workload, options) {
  return judgeWith(await gateWith(policies, options), typeof workload === 'string' ? pod(workload) : workload);
}

/** `admitted`, or the severity of each finding. */
export async function verdict(...args) {
  return (await judge(...args)).map(({ severity }) => severity).join() || 'admitted';
}

/** Kyverno's `verifyImages` for every image, with one set of attestors. */
export function verifyingPolicy(entries, { count, ...fields } = {}) {
  return kyvernoPolicy({
    verifyImages: [{ imageReferences: ['*'], attestors: [{ count, entries: [entries].flat() }], ...fields }],
  });
}

export const keyEntry = (publicKeys, fields) => ({
  keys: { publicKeys, rekor: { ignoreTlog: true }, ctlog: { ignoreSCT: true } },
  ...fields,
});

/** An ImageValidatingPolicy that wants `count` of the keys, which are called k0, k1 and so on. */
export function imageValidatingPolicy(pems, count = 1) {
  const attestors = pems.map((data, index) => ({
    name: `k${index}`,
    cosign: { key: { data }, ctlog: { insecureIgnoreTlog: true } },
  }));
  const list = attestors.map(({ name }) => `attestors.${name}`).join(', ');
  const validations = [
    { expression: `images.containers.map(i, verifyImageSignatures(i, [${list}])).all(n, n >= ${count})` },
  ];
  return object('policies.kyverno.io/v1', 'ImageValidatingPolicy', 'signed', {
    spec: { matchConstraints: podRules(), attestors, validations },
  });
}
