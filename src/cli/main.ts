import { Command, CommanderError } from 'commander';
import { EXIT } from '../findings/exit-status.js';
import { codeOf, InputError, messageOf, UnavailableError } from '../system/errors.js';
import { VERSION } from '../system/version.js';
import { printable } from '../system/words.js';

interface Entry {
  summary: string;
  load: () => Promise<{ define: (command: Command) => void }>;
}

const COMMANDS: Record<string, Entry> = {
  check: { summary: 'say whether an upgrade will run, before it is applied', load: () => import('./check.js') },
  presync: { summary: "check an Application's pending sync, from a PreSync hook", load: () => import('./presync.js') },

  update: { summary: 'move images forward in git', load: () => import('./update.js') },

  explain: { summary: "show where each of an Application's images comes from", load: () => import('./explain.js') },

  stale: { summary: 'list containers that run on an old Secret or ConfigMap', load: () => import('./stale.js') },
  rotate: { summary: "restart a value's stale readers, servers first", load: () => import('./rotate.js') },

  watch: { summary: 'restart a process when its CA bundle or other files change', load: () => import('./watch.js') },
  'file-watcher-watchdog': {
    summary: "watch, with the flags of OpenShift's watchdog",
    load: () => import('./watchdog.js'),
  },

  controller: { summary: 'do the same continuously, in a cluster', load: () => import('./controller.js') },

  run: { summary: "the controller's update job, with argocd-image-updater's flags", load: () => import('./run.js') },
  webhook: { summary: "the same, but only for registries' webhooks", load: () => import('./run.js') },
  test: { summary: 'show which tag a rule would choose', load: () => import('./test.js') },
  template: { summary: 'try out a commit message template', load: () => import('./template.js') },
  version: { summary: 'print the version', load: () => import('./version.js') },
};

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
