import { execFileSync } from 'node:child_process';

// Tests run the built command, so it must match the source. A script that runs several suites at once builds first.
export default function setup() {
  if (!process.env.LOCKSTEP_BUILT) execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
}
