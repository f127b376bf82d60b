import { Command, CommanderError } from 'commander';
import { EXIT } from '../findings/exit-status.js';
import { codeOf, InputError, messageOf, UnavailableError } from '../system/errors.js';
import { VERSION } from '../system/version.js';
import { printable } from '../system/words.js';
import { COMMANDS } from './commands.js';

export async function main(given: readonly string[]): Promise<void> {
  const args = withRunFirst(given);
  // A reader such as `head` may leave early. The exit status must still tell the result.
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') process.exitCode = failure(error);
  });
  const program = new Command('lockstep')
    .description('Moves Kubernetes workloads in step with their images, secrets and CA bundles.')
    .version(VERSION)
    .enablePositionalOptions()
    .exitOverride();
  try {
    const chosen = args[0] === 'help' ? args[1] : args[0];
    for (const [name, { summary, load }] of Object.entries(COMMANDS)) {
      const command = program.command(name).description(summary);
      if (name === chosen) (await load()).define(command);
    }
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    process.exitCode = failure(error);
  }
}

/** argocd-image-updater's manifests put a flag before the command. */
function withRunFirst(args: readonly string[]): readonly string[] {
  const index = args.findIndex((arg) => !/^--[\w-]+=/.test(arg));
  const name = args[index];
  return name === 'run' || name === 'webhook' ? [name, ...args.toSpliced(index, 1)] : args;
}

function failure(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const expected = error instanceof InputError || error instanceof UnavailableError;
  const detail = !expected && error instanceof Error ? `unexpected failure: ${error.stack}` : messageOf(error);
  process.stderr.write(`lockstep: ${printable(detail)}\n`);
  return error instanceof InputError ? EXIT.usage : EXIT.unknown;
}
