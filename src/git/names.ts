import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { InputError } from '../system/errors.js';
import { unreadable } from '../system/text-file.js';

const MAX_REF_LENGTH = 255;
const REF_FAULTS: [RegExp, string][] = [
  [/^$/, 'it is empty'],
  [/^[-+]/, 'it starts with a sign'],
  [/[\p{Cc} ~^:?*[\\]/u, 'it holds a space, a control character or one of ~ ^ : ? * [ \\'],
  [/\.\.|@\{|\/\/|^@$|^\/|[/.]$|(^|\/)\.|\.lock(\/|$)/, 'git does not allow that name'],
];

/** Gives the name back if it is a legal branch or tag name that git cannot take for an option or a refspec. */
export function checkRefName(name: string): string {
  const fault =
    name.length > MAX_REF_LENGTH
      ? `it is longer than ${MAX_REF_LENGTH} characters`
      : REF_FAULTS.find(([pattern]) => pattern.test(name))?.[1];
  if (fault) throw new InputError(`${JSON.stringify(name.slice(0, 80))} cannot be a branch or tag: ${fault}`);
  return name;
}

/**
 * A path as git knows it: relative to `root`, with symbolic links followed. The file need not exist. A path that leads
 * out of the checkout or into `.git` is refused.
 */
export function pathInCheckout(root: string, path: string): string {
  if (/\p{Cc}/u.test(path)) throw new InputError(`the path ${JSON.stringify(path)} holds a control character`);
  const inside = relative(realpathSync(root), followLinks(resolve(root, path), path));
  const steps = inside.split(sep);
  if (isAbsolute(inside) || steps[0] === '..') throw new InputError('it leads out of the checkout', { file: path });
  if (steps.some((step) => /^(\.git[. ]*|git~1)$/i.test(step))) {
    throw new InputError("it leads into git's own folder", { file: path });
  }
  return steps.join('/');
}

function followLinks(path: string, name: string): string {
  try {
    if (lstatSync(path, { throwIfNoEntry: false })) return realpathSync.native(path);
  } catch (error) {
    throw unreadable(name, error);
  }
  return join(followLinks(dirname(path), name), basename(path));
}
