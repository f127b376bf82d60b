/** Something in a text that may be the name or the address of a Service. */
export interface Mention {
  host: string;
  port?: number;
  /** Its surroundings say that it is a host: a URL, or a setting such as `REDIS_HOST`. */
  introduced: boolean;
}

const WORD = /[\w.-]+/g;
const HOST = /^[a-z0-9][a-z0-9.-]{0,252}$/;
const INTRODUCES =
  /^-h$|(?:host(?:name)?|server|addr|address|endpoint|service|svc|upstream|ur[il]|broker|backend|master|primary|sentinel|replicaof|slaveof|redis|peer|node)(?:e?s)?$/i;
const BETWEEN = /^["']?[ \t]*[=:]?[ \t]*\[?["']?$/;

/** A bare word is no evidence: `api` and `cache` turn up in any file. */
export function mentionsIn(text: string): Mention[] {
  const mentions: Mention[] = [];
  let previous = { word: '', end: 0, introduced: false };
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const end = index + word.length;
    const gap = text.slice(Math.max(previous.end, index - 40), index);
    const introduced: boolean =
      /(?:\/\/|@)$/.test(gap) ||
      (BETWEEN.test(gap) && INTRODUCES.test(previous.word.slice(-20))) ||
      (previous.introduced && /^, ?$/.test(gap));
    previous = { word, end, introduced };
    const variable = /^([A-Z0-9_]{1,63})_SERVICE_HOST$/.exec(word)?.[1];
    if (variable) mentions.push({ host: variable.toLowerCase().replaceAll('_', '-'), introduced: true });
    // After one slash it is part of a path, or of an image's name.
    if (!HOST.test(word) || /(?:^|[^/])\/$/.test(gap) || text.startsWith('://', end)) continue;
    const port = /^:(\d{2,5})(?![\w.])/.exec(text.slice(end, end + 7))?.[1];
    if (introduced || port || word.includes('.')) {
      mentions.push({ host: word, introduced, ...(port && { port: Number(port) }) });
    }
  }
  return mentions;
}
