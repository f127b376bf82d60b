import { readFileSync } from 'node:fs';

const REREAD_AFTER = 10_000;

/** A file that the kubelet or a login tool replaces from time to time. */
export function rereading(path: string): (now?: boolean) => Buffer {
  let content: Buffer | undefined;
  let readAt = 0;
  return (now = false) => {
    if (now || !content || Date.now() - readAt > REREAD_AFTER) [content, readAt] = [readFileSync(path), Date.now()];
    return content;
  };
}
