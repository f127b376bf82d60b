import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { check, exitStatus } from '../../../src/index.js';

const folder = process.env.LOCKSTEP_ARGOCD_CASE;
if (!folder)
  console.warn("Skipping the tests on Argo CD's own manifests: LOCKSTEP_ARGOCD_CASE does not name their folder.");

const manifest = (version) => join(folder, `argocd-${version}-install.yaml`);
const named = (findings, code) => findings.filter((finding) => finding.code === code);

describe.skipIf(!folder).each(['sigstore', 'kyverno', 'gatekeeper'])("Argo CD's registry move under %s", (engine) => {
  const upgrade = (from, to) =>
    check({
      paths: [manifest(to)],
      base: manifest(from),
      policies: [join(folder, `policy-${engine}.yaml`)],
      offline: true,
    });

  test('the HA upgrade would split', async () => {
    const { changes, findings } = await upgrade('v2.11.0-ha', 'v2.11.1-ha');
    const moved = changes.filter(({ kind }) => kind === 'moved');
    const lines = readFileSync(manifest('v2.11.1-ha'), 'utf8').split('\n');
    expect(moved.map(({ location }) => lines[location.line - 1].replace(/.*image: /, ''))).toEqual(
      moved.map(({ to }) => to),
    );
    expect(new Set(moved.map(({ location }) => location.line)).size).toBe(6);
    expect(named(findings, 'policy-denied').map(({ subject }) => subject)).toEqual(moved.map(({ subject }) => subject));
    expect(new Set(moved.map(({ subject }) => subject.name))).toEqual(
      new Set(['argocd-redis-ha-haproxy', 'argocd-redis-ha-server']),
    );

    const splits = named(findings, 'split-upgrade');
    expect(splits).toHaveLength(2);
    for (const { related } of splits) {
      expect(related.map(({ name }) => name).sort()).toEqual([
        'argocd-application-controller',
        'argocd-repo-server',
        'argocd-server',
      ]);
    }
    expect(named(findings, 'secret-required')[0].message).toContain('argocd-redis');
    expect(exitStatus(findings)).toBe(1);
  });

  test('the other upgrade moves nothing', async () => {
    const { changes, findings } = await upgrade('v2.11.0', 'v2.11.1');
    expect(changes.map(({ kind }) => kind).sort()).toEqual(['added', ...Array(7).fill('updated')]);
    expect(exitStatus(findings)).toBe(0);
  });
});
