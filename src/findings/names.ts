import type { Location, Subject } from './types.js';

/** `Deployment shop/cache`, without the container. */
export function objectName({ kind, namespace, name }: Subject): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** `Deployment shop/cache (redis)`. */
export function subjectName(subject: Subject): string {
  return subject.container ? `${objectName(subject)} (${subject.container})` : objectName(subject);
}

export function locationName({ file, line }: Location): string {
  return line ? `${file}:${line}` : file;
}
