import { OverlapError, type Shell } from './shell.js';

/** Text holds bytes, one to a character (latin1), since a password need not be UTF-8. */
export type Command = readonly string[];

export interface Reply {
  /** The first word of an error. The rest may quote an argument. */
  error?: string;
  /** Nested lists are flattened. */
  items: string[];
}

/** Sends commands over one connection. Undefined if nothing listens. */
export type Redis = (commands: readonly Command[]) => Promise<Reply[] | undefined>;

// The client stops at `quit`, so it does not wait for the end of its input.
const SCRIPT = `unset REDISCLI_AUTH VALKEYCLI_AUTH
cli=$(command -v redis-cli || command -v valkey-cli) || exit 127
exec "$cli" --csv "$@"`;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', a: '\x07', b: '\b' };

export function redisAt(shell: Shell, options: readonly string[]): Redis {
  return async (commands) => {
    const lines = [...commands.map((command) => command.map(quoted).join(' ')), 'quit', ''];
    const { status, stdout } = await shell(SCRIPT, options, Buffer.from(lines.join('\n')));
    if (status === 127) throw new OverlapError('the container has neither redis-cli nor valkey-cli');
    if (status !== 0) throw new OverlapError(`redis-cli ended with status ${status}`);
    const replies = stdout.toString('latin1').split('\n').slice(0, -1).map(parseReply);
    if (replies.length === 0) return undefined;
    if (replies.length < commands.length) throw new OverlapError('Redis closed the connection');
    return replies;
  };
}

function quoted(word: string): string {
  return `"${word.replace(/[^\w#-]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`)}"`;
}

/** What Redis means by the text between double quotes. */
export function unescaped(text: string): string {
  return text.replace(/\\(?:x([0-9a-f]{2})|(.))/gi, (_, hex: string | undefined, letter: string) =>
    hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
  );
}

function parseReply(line: string): Reply {
  const items = [...line.matchAll(/"((?:[^"\\]|\\.)*)"|[^,]+/g)].map(([bare, inner]) =>
    inner === undefined ? bare : unescaped(inner),
  );
  return line.startsWith('ERROR,') ? { error: /^[A-Z]+/.exec(items[1] ?? '')?.[0] ?? 'ERR', items: [] } : { items };
}
