import { groupBy } from '../system/collections.js';
import type { Git } from './command.js';
import type { Person } from './commit.js';

export interface FileVersion {
  commit: string;
  author: Person;
  date: Date;
  subject: string;
  /** Such as `Signed-off-by`, in their order. */
  trailers: { key: string; value: string }[];
  /** The file as that commit left it; undefined if the commit deleted it. */
  content: Buffer | undefined;
}

const FIELDS = ['%H', '%an', '%ae', '%aI', '%s', '%(trailers:only,unfold)'];
const MAX_COMMITS = 20_000;
const MAX_BYTES = 256 * 2 ** 20;

/** The last `limit` versions of each file, newest first. It takes two processes, however many files there are. */
export async function readHistory(
  git: Git,
  head: string,
  paths: readonly string[],
  limit: number,
): Promise<Map<string, FileVersion[]>> {
  if (paths.length === 0) return new Map();
  const log = ['log', '-z', '--raw', '--root', '--no-abbrev', '--no-renames', '--no-color', '--topo-order', '--stdin'];
  const output = await git
    .with({ config: [['log.follow', 'false']] })
    .text(
      ['--literal-pathspecs', ...log, `--max-count=${MAX_COMMITS}`, `--format=${FIELDS.join('%x00')}`],
      `${head}\n--\n${paths.join('\n')}\n`,
    );
  const byPath = groupBy(changesIn(output), ({ path }) => path);
  const recent = paths.map((path) => [path, byPath.get(path)?.slice(0, limit) ?? []] as const);
  const blobs = await readBlobs(git, new Set(recent.flatMap(([, changes]) => changes.map(({ blob }) => blob))));
  return new Map(
    recent.map(([path, changes]) => [path, changes.map(({ about, blob }) => ({ ...about, content: blobs.get(blob) }))]),
  );
}

interface Change {
  path: string;
  blob: string;
  about: Omit<FileVersion, 'content'>;
}

/** NUL is the one character that a commit cannot hold, so no message can pose as another commit. */
function* changesIn(log: string): Generator<Change> {
  const parts = log.split('\0');
  for (let next = 0; next + FIELDS.length <= parts.length;) {
    const [commit = '', name = '', email = '', date = '', subject = '', block = ''] = parts.slice(
      next,
      next + FIELDS.length,
    );
    const trailers = [...block.matchAll(/^([^:\n]+): *(.*)$/gm)].map(([, key = '', value = '']) => ({ key, value }));
    const about = { commit, author: { name, email }, date: new Date(date), subject, trailers };
    for (next += FIELDS.length; /^\n?:/.test(parts[next] ?? ''); next += 2) {
      yield { about, blob: parts[next]?.split(' ')[3] ?? '', path: parts[next + 1] ?? '' };
    }
  }
}

async function readBlobs(git: Git, ids: Set<string>): Promise<Map<string, Buffer>> {
  const blobs = new Map<string, Buffer>();
  const output = await git.with({ maxBytes: MAX_BYTES }).bytes(['cat-file', '--batch'], [...ids].join('\n'));
  for (let start = 0; start < output.length;) {
    const end = output.indexOf('\n', start);
    const [id = '', , size] = output.toString('latin1', start, end).split(' ');
    start = end + 1;
    if (size === undefined) continue;
    blobs.set(id, output.subarray(start, start + Number(size)));
    start += Number(size) + 1;
  }
  return blobs;
}
