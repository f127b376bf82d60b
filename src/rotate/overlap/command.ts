import { OverlapError, type Shell } from './shell.js';

// The length comes first on standard input, so the command sees the end of its input whatever the API server does.
const SCRIPT = `command -v head >/dev/null && read -r size || exit 127
export LOCKSTEP_SOURCE="$2" LOCKSTEP_KEY="$3"
head -c "$size" | sh -c "$1" >/dev/null 2>&1`;

/** What the command prints is dropped in the container, since it may quote the value. */
export async function runCommand(
  shell: Shell,
  command: string,
  source: string,
  key: string,
  value: Buffer,
): Promise<void> {
  const { status } = await shell(
    SCRIPT,
    [command, source, key],
    Buffer.concat([Buffer.from(`${value.length}\n`), value]),
  );
  if (status === 0) return;
  throw new OverlapError(`lockstep/overlap-command ended with status ${status}${status === 127 ? ' (not found)' : ''}`);
}
