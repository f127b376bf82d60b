import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError } from '../system/errors.js';
import { withTemporaryFolder } from '../system/temporary.js';
import type { Git } from './command.js';

export interface Person {
  name: string;
  email: string;
}

export interface FileEdit {
  /** Absolute, or relative to the root of the checkout. */
  path: string;
  content: Buffer;
}

export interface CommitOptions {
  message: string;
  /** Author and committer. Without it: git's own configuration, else Lockstep. */
  author?: Person;
  trailers?: readonly { key: string; value: string }[];
  signOff?: boolean;
  /** `key` is a key ID for OpenPGP, and the path of a key for SSH. Without it, git's `commit.gpgSign` decides. */
  signing?: { method: 'openpgp' | 'ssh'; key: string };
}

const DEFAULT_AUTHOR: Person = { name: 'Lockstep', email: 'lockstep@noreply.invalid' };

/** The tree of `base` with the edits, built aside so that neither the index nor a file of the checkout is touched. */
export function writeTree(git: Git, base: string, edits: readonly FileEdit[]): Promise<string> {
  return withTemporaryFolder('git', async (folder) => {
    const files = join(folder, 'files');
    for (const { path, content } of edits) {
      mkdirSync(dirname(join(files, path)), { recursive: true });
      writeFileSync(join(files, path), content);
    }
    const aside = git.with({
      cwd: files,
      env: { GIT_WORK_TREE: files, GIT_INDEX_FILE: join(folder, 'index') },
      config: [
        // An executable file stays one.
        ['core.fileMode', 'false'],
        ['core.sparseCheckout', 'false'],
        ['core.splitIndex', 'false'],
      ],
    });
    await aside.text(['read-tree', base]);
    await aside.text(['update-index', '--add', '-z', '--stdin'], edits.map(({ path }) => `${path}\0`).join(''));
    return aside.text(['write-tree']);
  });
}

/** Makes a commit that no branch points to yet. */
export async function writeCommit(git: Git, tree: string, parents: string[], options: CommitOptions): Promise<string> {
  const { signing, signOff, trailers = [] } = options;
  const message = options.message.replaceAll('\r\n', '\n').trim();
  if (!message) throw new InputError('the commit message is empty');
  const author = options.author ?? (await configuredAuthor(git));
  const signature = signOff ? [{ key: 'Signed-off-by', value: `${author.name} <${author.email}>` }] : [];
  const footer = [...trailers, ...signature].map(({ key, value }) => `${key}: ${value}`.replace(/\p{Cc}+/gu, ' '));
  const signs = signing ?? (await git.optional(['config', '--type=bool', 'commit.gpgSign'])) === 'true';
  // Git reads only the last paragraph as trailers, so ours join any that the message ends with.
  const gap = /\n(?:\n[\w-]+: .*)+$/.test(message) ? '\n' : '\n\n';
  return git
    .with({
      env: {
        GIT_AUTHOR_NAME: author.name,
        GIT_AUTHOR_EMAIL: author.email,
        GIT_COMMITTER_NAME: author.name,
        GIT_COMMITTER_EMAIL: author.email,
      },
      config: signing && [
        ['gpg.format', signing.method],
        ['user.signingKey', signing.key],
      ],
    })
    .text(
      ['commit-tree', ...parents.flatMap((parent) => ['-p', parent]), ...(signs ? ['-S'] : []), tree],
      `${footer.length > 0 ? message + gap + footer.join('\n') : message}\n`,
    );
}

async function configuredAuthor(git: Git): Promise<Person> {
  const identity = await git.with({ config: [['user.useConfigOnly', 'true']] }).optional(['var', 'GIT_AUTHOR_IDENT']);
  const [, name, email] = /^(.+) <(.+)>/.exec(identity ?? '') ?? [];
  return name && email ? { name, email } : DEFAULT_AUTHOR;
}
