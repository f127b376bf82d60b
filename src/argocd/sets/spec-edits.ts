import { listAt, type Path, stringAt, stringsAt } from '../../system/shape.js';
import type { Application } from '../application.js';

export interface SpecEditFate {
  reverted: 'yes' | 'maybe' | 'no';
  /** A sentence. */
  reason: string;
}

/** What the Application's ApplicationSet does about an edit at a path such as `spec.source.helm`. Undefined if it has none. */
export function fateOfSpecEdit({ owner, name }: Application, path: Path): SpecEditFate | undefined {
  if (!owner) return undefined;
  const [set, edit] = [`The ApplicationSet ${owner.name}`, `an edit to ${path.join('.')}`];
  const spec = owner.manifest?.object.spec;
  if (!spec) return { reverted: 'maybe', reason: `${set} could not be read; by default it reverts ${edit}.` };

  const policy = stringAt(spec, 'syncPolicy', 'applicationsSync');
  if (policy === 'create-only' || policy === 'create-delete') {
    return { reverted: 'no', reason: `${set} keeps ${edit}, since its applicationsSync is ${policy}.` };
  }
  const rules = listAt(spec, 'ignoreApplicationDifferences').filter(
    (rule) => (stringAt(rule, 'name') || name) === name,
  );
  const verdicts = rules.flatMap((rule) => [
    ...stringsAt(rule, 'jsonPointers').map((pointer) => covers(stepsOfPointer(pointer), path)),
    ...stringsAt(rule, 'jqPathExpressions').map((expression) => coversByJq(expression, path)),
  ]);
  if (verdicts.includes('all')) {
    return { reverted: 'no', reason: `${set} keeps ${edit}, since its ignoreApplicationDifferences covers it.` };
  }
  return verdicts.includes('some')
    ? {
        reverted: 'maybe',
        reason: `${set} may revert ${edit}: its ignoreApplicationDifferences may not cover all of it.`,
      }
    : { reverted: 'yes', reason: `${set} would revert ${edit}.` };
}

type Coverage = 'all' | 'some' | 'none';
const ANY_INDEX = '[]';

function covers(steps: string[], path: Path): Coverage {
  const agree = steps.slice(0, path.length).every((step, index) => step === ANY_INDEX || step === String(path[index]));
  if (!agree) return 'none';
  return steps.length <= path.length ? 'all' : 'some';
}

function stepsOfPointer(pointer: string): string[] {
  return pointer
    .replace(/^\//, '')
    .split('/')
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** Only the plain path at the start of an expression is understood. What follows it can only narrow it. */
function coversByJq(expression: string, path: Path): Coverage {
  const [plain = ''] = /^(?:\.\w+\??|\.?\[\d*\]\??)*/.exec(expression.trim()) ?? [];
  const coverage = covers(plain.match(/\w+|\[\]/g) ?? [], path);
  if (plain !== '' && plain === expression.trim()) return coverage;
  return coverage === 'none' && !expression.includes(',') ? 'none' : 'some';
}
