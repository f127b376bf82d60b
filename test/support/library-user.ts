// A program that uses the installed package. scripts/test-install.sh compiles it against the published types.
import { check, exitStatus, formatReference, parseReference, type Report } from 'kube-lockstep';

const example = process.argv[2];
const report: Report = await check({
  paths: [`${example}/new.yaml`],
  policies: [`${example}/policy.yaml`],
  offline: true,
});
if (exitStatus(report.findings) !== 1) throw new Error('the example was not refused');
if (formatReference(parseReference('redis')) !== 'docker.io/library/redis:latest') throw new Error('a wrong reference');
