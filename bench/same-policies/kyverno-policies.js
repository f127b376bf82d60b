// Each entry is a policy, with any exception to it.
import { HOST, KEYS } from './judge.js';

const PODS = { kinds: ['Pod'] };
const any = (resources) => ({ any: [{ resources }] });
const images = (image) => ({ spec: { '=(initContainers)': [{ image }], containers: [{ image }] } });
const APPROVED = { pattern: images('r.example/*') };

function policy(validate, rule, metadata) {
  const rules = [
    { name: 'images', match: any(PODS), validate: validate && { failureAction: 'Enforce', ...validate }, ...rule },
  ];
  const kind = metadata?.namespace ? 'Policy' : 'ClusterPolicy';
  return [
    {
      apiVersion: 'kyverno.io/v1',
      kind,
      metadata: { name: 'images', ...metadata },
      spec: { background: false, rules },
    },
  ];
}

const when = (key, operator, value) => ({ any: [{ key: `{{ ${key} }}`, operator, value }] });
const denying = (...condition) => policy({ deny: { conditions: when(...condition) } });
const forEach = (fields) => policy({ foreach: [{ list: 'request.object.spec.containers', ...fields }] });
const inPods = (spec) => policy({ pattern: { spec } });
const ALL_APPROVED = "object.spec.containers.all(c, c.image.startsWith('r.example/'))";
const RESOURCE_RULES = [
  { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['pods'] },
];

function validating(expression, spec) {
  const fields = {
    validationActions: ['Deny'],
    matchConstraints: { resourceRules: RESOURCE_RULES },
    validations: [{ expression }],
  };
  return [
    {
      apiVersion: 'policies.kyverno.io/v1',
      kind: 'ValidatingPolicy',
      metadata: { name: 'images' },
      spec: { ...fields, ...spec },
    },
  ];
}

const exception = (ruleNames, resources) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name: 'exception', namespace: 'shop' },
  spec: { exceptions: [{ policyName: 'images', ruleNames }], match: any(resources) },
});

const PATTERNS = [
  'r.example/*',
  'r.example*',
  'docker.io/*',
  'redis:* | r.example/*',
  '!*:latest',
  '*:*',
  '!*:latest & *:*',
  '*@sha256:*',
  'redis:?',
  '?*',
];

export const BY_NAME = {
  ...Object.fromEntries(PATTERNS.map((pattern) => [`the pattern ${pattern}`, policy({ pattern: images(pattern) })])),
  anyPattern: policy({ anyPattern: [images('r.example/*'), images('redis:*')] }),
  'a conditional anchor': inPods({ containers: [{ '(name)': 'c1', image: 'r.example/*' }] }),
  'an anchor on the image': inPods({ containers: [{ '(image)': 'redis*', image: '*:7' }] }),
  'a global anchor': inPods({ containers: [{ '<(image)': 'redis*' }], imagePullSecrets: [{ name: 'hub' }] }),
  'an existence anchor': inPods({ '^(containers)': [{ image: 'r.example/*' }] }),
  'foreach with a pattern': forEach({ pattern: { image: 'r.example/*' } }),
  'foreach with a precondition': forEach({
    preconditions: when('element.image', 'Equals', 'redis*'),
    pattern: { image: '*:7' },
  }),
  'foreach with a regular expression': forEach({
    deny: { conditions: when("regex_match('^r\\.example[:/]', element.image)", 'Equals', false) },
  }),
  'foreach with contains': forEach({ deny: { conditions: when("contains(element.image, ':')", 'NotEquals', true) } }),
  registries: denying('images.containers.*.registry', 'AnyNotIn', ['r.example', 'r.example:5000']),
  'the default registry': denying('images.containers.*.registry', 'AnyIn', ['docker.io']),
  tags: denying('images.[containers, initContainers][].*.tag[]', 'AnyIn', ['latest']),
  paths: denying('images.containers.*.path', 'AllIn', ['redis', 'a/*']),
  'images as written': denying('request.object.spec.containers[].image', 'AllNotIn', ['r.example/*']),
  CEL: policy({ cel: { expressions: [{ expression: ALL_APPROVED }] } }),
  audit: policy({ ...APPROVED, failureAction: 'Audit' }),
  'a precondition': policy(APPROVED, {
    preconditions: when("request.object.metadata.labels.tier || ''", 'NotEquals', 'db'),
  }),
  'a variable': policy(
    { pattern: images('{{ host }}/*') },
    { context: [{ name: 'host', variable: { value: 'r.example' } }] },
  ),
  'some namespaces': policy(APPROVED, { match: any({ ...PODS, namespaces: ['to*'] }) }),
  'some names': policy(APPROVED, { match: any({ ...PODS, names: ['pod-?'] }) }),
  'a selector': policy(APPROVED, { match: any({ ...PODS, selector: { matchLabels: { tier: 'd*' } } }) }),
  'an excluded namespace': policy(APPROVED, { exclude: any({ namespaces: ['tools'] }) }),
  'an excluded annotation': policy(APPROVED, { exclude: any({ annotations: { reviewed: 'yes' } }) }),
  'only Deployments': policy(
    { pattern: { spec: { template: images('r.example/*') } } },
    { match: any({ kinds: ['apps/v1/Deployment'] }) },
  ),
  'no generated rules': policy(
    APPROVED,
    {},
    { annotations: { 'pod-policies.kyverno.io/autogen-controllers': 'none' } },
  ),
  'a Policy': policy(APPROVED, {}, { namespace: 'tools' }),
  'an exception': [
    ...policy(APPROVED),
    exception(['images', 'autogen-*'], { kinds: ['Pod', 'Deployment'], names: ['deployment*', 'mixed'] }),
  ],
  'an exception for pods alone': [...policy(APPROVED), exception(['images'], { ...PODS, namespaces: ['shop'] })],
  'a ValidatingPolicy': validating(ALL_APPROVED),
  'a ValidatingPolicy with a condition': validating("object.spec.containers.all(c, !c.image.endsWith(':latest'))", {
    matchConditions: [{ name: 'shop', expression: "object.metadata.namespace == 'shop'" }],
  }),
};

const [OURS, OTHER] = KEYS.map((publicKeys) => ({
  keys: { publicKeys, rekor: { ignoreTlog: true }, ctlog: { ignoreSCT: true } },
}));
const by = (...entries) => [{ entries }];

function verifying(fields) {
  const usual = { imageReferences: [`${HOST}/*`], failureAction: 'Enforce', mutateDigest: false, verifyDigest: false };
  return policy(undefined, { verifyImages: [{ ...usual, ...fields }] });
}

const attesting = (value) => ({
  attestations: [
    {
      type: 'https://cosign.sigstore.dev/attestation/v1',
      attestors: by(OURS),
      conditions: [{ all: [{ key: "{{ contains(Data, 'passed') }}", operator: 'Equals', value }] }],
    },
  ],
});

export const BY_SIGNATURE = {
  'a key': verifying({ attestors: by(OURS) }),
  'both keys': verifying({ attestors: by(OURS, OTHER) }),
  'either key': verifying({ attestors: [{ count: 1, entries: [OURS, OTHER] }] }),
  'a digest': verifying({ attestors: by(OURS), verifyDigest: true }),
  'a digest that is added': verifying({ attestors: by(OURS), verifyDigest: true, mutateDigest: true }),
  'an annotation': verifying({ attestors: by({ ...OURS, annotations: { env: 'prod' } }) }),
  'a skipped image': verifying({ attestors: by(OURS), skipImageReferences: ['*/unsigned*'] }),
  'some images': verifying({ attestors: by(OURS), imageReferences: ['*/other:*'] }),
  'another repository': verifying({ attestors: by(OURS), repository: `${HOST}/signing/signed` }),
  'an attestation': verifying(attesting(true)),
  'an attestation that fails its condition': verifying(attesting(false)),
};
