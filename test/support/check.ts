import { join } from 'node:path';
import { check } from '../../src/index.js';
import { scratch } from './files.js';
import { object } from './objects.js';

/** A Gatekeeper constraint that admits only images with these prefixes. */
export function allowing(...repos) {
  return object('constraints.gatekeeper.sh/v1beta1', 'K8sAllowedRepos', 'sources', { spec: { parameters: { repos } } });
}

/** Checks objects offline, with `base` and `policy` if given. `of(code)` picks findings. */
export async function checkObjects({ upgrade, base, policy, ...options }) {
  const folder = scratch({ 'new.yaml': upgrade, 'old.yaml': base ?? '', 'policy.yaml': policy ?? '' });
  const report = await check({
    paths: [join(folder, 'new.yaml')],
    base: base && join(folder, 'old.yaml'),
    policies: policy && [join(folder, 'policy.yaml')],
    offline: true,
    ...options,
  });
  return { ...report, of: (code) => report.findings.filter((finding) => finding.code === code) };
}
