import { parsePlatform, type Platform, platformIn } from '../registry/platform.js';
import { InputError } from '../system/errors.js';
import { type Fields, listAt, stringAt, stringsAt } from '../system/shape.js';

const REQUIRED_TERMS = [
  'affinity',
  'nodeAffinity',
  'requiredDuringSchedulingIgnoredDuringExecution',
  'nodeSelectorTerms',
];

export function parsePlatforms(texts: readonly string[]): Platform[] {
  return texts.map((text) => {
    const platform = parsePlatform(text);
    if (!platform) throw new InputError(`${JSON.stringify(text)} is not a platform such as linux/arm64`);
    return platform;
  });
}

/** The wanted platforms on which the pod may be scheduled; if none, the one that its nodeSelector names. */
export function platformsFor(spec: Fields, wanted: readonly Platform[]): Platform[] {
  const [os, architecture] = ['os', 'arch'].map((label) => stringAt(spec, 'nodeSelector', `kubernetes.io/${label}`));
  const terms = listAt(spec, ...REQUIRED_TERMS);
  const possible = wanted.filter(
    (platform) =>
      (os ?? platform.os) === platform.os &&
      (architecture ?? platform.architecture) === platform.architecture &&
      (terms.length === 0 || terms.some((term) => termAllows(term, platform))),
  );
  const named = platformIn({ os: os ?? 'linux', architecture });
  return possible.length === 0 && named ? [named] : possible;
}

function termAllows(term: unknown, { os, architecture }: Platform): boolean {
  const labels = { 'kubernetes.io/os': os, 'kubernetes.io/arch': architecture };
  return listAt(term, 'matchExpressions').every((expression) => {
    const value = stringAt(labels, stringAt(expression, 'key') ?? '');
    const operator = stringAt(expression, 'operator');
    if (value === undefined || (operator !== 'In' && operator !== 'NotIn')) return true;
    return stringsAt(expression, 'values').includes(value) === (operator === 'In');
  });
}
