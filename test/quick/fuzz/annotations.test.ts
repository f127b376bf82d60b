import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRange } from '../../../src/image/range.js';
import { formatReference, parseReference } from '../../../src/image/reference.js';
import { compileGlob } from '../../../src/patterns/glob.js';
import { compileRegexp } from '../../../src/patterns/regexp.js';
import { overlapOf } from '../../../src/rotate/overlap/settings.js';
import { InputError } from '../../../src/system/errors.js';
import { FluxObjects } from '../../../src/update/rules/flux.js';
import { markerRules } from '../../../src/update/rules/markers.js';
import { declaredNeeds } from '../../../src/workloads/graph/declared.js';
import { optInOf } from '../../../src/workloads/opt-in.js';
import { workloadsIn } from '../../../src/workloads/workload.js';
import { fuzz, mutated, unlessRefused } from '../../support/fuzz.js';
import { DIGEST } from '../../support/fuzz-inputs.js';
import { deployment, object } from '../../support/objects.js';
import { manifestOf, rulesOf } from '../../support/rules.js';

/** Some of the valid annotations, and one more whose value, and now and then whose key, is mutated. */
function annotationsLike(valid, words) {
  const entries = Object.entries(valid);
  const keys = (key) => fc.oneof({ weight: 5, arbitrary: fc.constant(key) }, mutated([key], [], { longestRepeat: 30 }));
  const changed = fc.oneof(...entries.map(([key, value]) => fc.tuple(keys(key), mutated([value], words))));
  return fc
    .tuple(fc.subarray(entries.slice(1)), changed)
    .map(([some, one]) => Object.fromEntries([entries[0], ...some, one]));
}

/** Later stages take a rule's texts for sound, and a person must be able to find and mend a fault. */
function expectUsable({ rules, findings }) {
  for (const { image, policy } of rules) {
    expect(parseReference(formatReference(image)).path).toBe(image.path);
    const compiled = [parseRange(policy.range ?? '*'), compileRegexp(policy.filter ?? '')];
    expect([...compiled, ...(policy.ignoreGlobs ?? []).map(compileGlob)].flatMap((one) => one.fault ?? [])).toEqual([]);
    expect(policy.minimumAgeMs ?? 0).toBeLessThan(Infinity);
  }
  for (const { code, fix, location } of findings) {
    expect([code, Boolean(fix), location.line > 0]).toEqual(['invalid-config', true, true]);
  }
}

test("an Application's annotations give usable rules, or findings", () => {
  const valid = {
    'image-list': 'web=host:5000/a/web:~1.2, db=redis:7.x, team/job',
    'web.update-strategy': 'semver',
    'web.allow-tags': 'regexp:^v?(?P<n>[0-9]+)\\.',
    'ignore-tags': 'latest, *-rc[0-9]',
    'db.platforms': 'linux/amd64,linux/arm/v7',
    'db.pull-secret': 'secret:argocd/login#key',
    'db.force-update': 'true',
    'web.helm.image-tag': 'images[0].tag',
    'db.kustomize.image-name': 'cache',
    'write-back-method': 'git:secret:argocd/git',
    'write-back-target': 'helmvalues:/values/prod.yaml',
    'git-branch': 'main:update-{{.SHA256}}',
    'git-repository': 'git@git.example:team/config.git',
    'lockstep/minimum-age': '1h30m',
    'lockstep/web.sort-key': '${n}.$1',
    'lockstep/pin-digest': 'once',
    'lockstep/pull-request': 'github',
  };
  return fuzz(annotationsLike(valid, [`@${DIGEST}`, '>=1', 'regexp:', '{1000}', '..']), async (annotations) => {
    const result = await rulesOf(annotations);
    if (!result) return false;
    expectUsable(result);
    const { rules, findings } = result;
    if (/[^\s,]/.test(annotations['image-list'])) expect(rules.length + findings.length).toBeGreaterThan(0);
    return findings.length === 0;
  });
});

test('markers give usable rules that point at their values, or findings', () => {
  const flux = (kind, spec) =>
    manifestOf(object('image.toolkit.fluxcd.io/v1', kind, 'web', { namespace: 'flux', spec }), 'flux.yaml');
  const objects = new FluxObjects([
    flux('ImageRepository', { image: 'host:5000/web' }),
    flux('ImagePolicy', { imageRepositoryRef: { name: 'web' }, policy: { semver: { range: '1.x' } } }),
  ]);
  const files = mutated(
    [
      'image: host:5000/app:1.2.0 # lockstep: >=1.2, <2 minimum-age=3d allow-downgrade\n',
      `image:\n  repository: a/b\n  tag: "v1" # lockstep: digest\n  digest: ${DIGEST}\n`,
      "v: &v 1.10 # lockstep: numeric image=a/b filter='^b(\\d+)$' sort-key=$1 ignore=a*,b\nw: *v\n",
      '- image: host:5000/web:1.0.0 # {"$imagepolicy": "flux:web"}\n  tag: 1.0.0 # {"$imagepolicy": "flux:web:tag"}\n',
    ],
    [' # lockstep: ', '\n---\n', '\r\n', ': ', '- ', '|\n', '<<: '],
  );
  return fuzz(files, async (text) => {
    const result = await markerRules(text, 'values.yaml', objects);
    expectUsable(result);
    for (const { node } of result.rules.flatMap(({ places }) => places)) {
      if (node.style === 'plain' && !/\s/.test(node.text)) expect(text.slice(node.start, node.end)).toBe(node.text);
    }
    return result.rules.length > 0;
  });
});

test("Reloader's, Wave's and Lockstep's annotations restart nothing for a source that opts out", () => {
  const valid = {
    'configmap.reloader.stakater.com/reload': 'settings, app-[a-z]+.*',
    'secret.reloader.stakater.com/reload': 'login,tls.v1',
    'secrets.exclude.reloader.stakater.com/reload': 'login',
    'reloader.stakater.com/auto': 'true',
    'reloader.stakater.com/search': 'true',
    'wave.pusher.com/update-on-config-change': 'true',
    'wave.pusher.com/extra-configmaps': 'other/settings,flags',
    'lockstep/rotate': 'true',
  };
  return fuzz(annotationsLike(valid, ['(', '|', '.*', '{1000}', '(?i)']), async (annotations) => {
    const optIn = await optInOf(deployment('web', 'app:1', { namespace: 'shop', annotations }));
    for (const source of [{ kind: 'ConfigMap', name: `app-${'a'.repeat(200)}` }, ...optIn.named.slice(0, 5)]) {
      expect(optIn.covers({ ...source, annotations: { 'lockstep/rotate': 'false' } }, true)).toBeUndefined();
      if (optIn.covers(source, false)) expect(optIn.covers(source, true)).toBeDefined();
    }
    return optIn.faults.length === 0;
  });
});

test('the order and the overlap name what exists, or are refused', () => {
  const valid = {
    'lockstep/after': 'db, deploy/cache',
    'lockstep/overlap': 'redis',
    'lockstep/overlap-container': 'web',
  };
  return fuzz(annotationsLike(valid, ['web', 'sts/']), (annotations) => {
    const [web, ...others] = workloadsIn(
      ['web', 'db', 'cache'].map((name) =>
        deployment(name, 'redis:7', { annotations: name === 'web' ? annotations : {} }),
      ),
    );
    const { needs, problems, declaring } = declaredNeeds([web, ...others]);
    expect(needs.every(({ server }) => others.includes(server))).toBe(true);
    expect(declaring.has(web)).toBe(problems.length === 0);
    const overlap = unlessRefused(InputError, () => overlapOf(web));
    if (overlap) expect(overlap.container.name).toBe('web');
    return overlap && problems.length === 0;
  });
});
