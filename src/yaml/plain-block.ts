// Nine tenths of an operator's install manifest are resource definitions, which name no image. Parsing them takes
// longer than all the rest of a check, yet broken YAML in one must still be reported. This recognises, about ten times
// faster, the block style that generators print. It may reject valid YAML, which is then parsed; never the reverse.

const UNUSUAL_CHARACTER = /[^\n -~\u00a1-\u2027\u202a-\ud7ff]/;
const HEADING = /^(?:#.*\n)*/;
const ENTRY = /\n*( *)(- )?(?:([\w$][\w./$-]{0,200}):(?: |(?=\n)))?/y;
const PLAIN_REST = String.raw`[^\n:#]*(?:(?::(?![ \n])|(?<! )#)[^\n:#]*)*`;
const MAX_NESTING = 100;

interface Level {
  indent: number;
  sequence: boolean;
}

/** Whether one document's text is certainly valid YAML. */
export function isPlainBlockYaml(text: string): boolean {
  if (!text.endsWith('\n') || UNUSUAL_CHARACTER.test(text)) return false;
  const levels: Level[] = [];
  let awaitsChild = true;
  for (let position = HEADING.exec(text)?.[0].length ?? 0; position < text.length;) {
    ENTRY.lastIndex = position;
    const [, spaces = '', dash, key] = ENTRY.exec(text) ?? [];
    position = ENTRY.lastIndex;
    if (!dash && !key) return position === text.length;
    if (!enter(levels, { indent: spaces.length, sequence: dash !== undefined }, awaitsChild)) return false;
    const indent = spaces.length + (dash && key ? 2 : 0);
    if (dash && key) levels.push({ indent, sequence: false });

    awaitsChild = key !== undefined && text[position] === '\n';
    const value = valuePattern(indent);
    value.lastIndex = position;
    if (!awaitsChild && !value.test(text)) return false;
    position = awaitsChild ? position + 1 : value.lastIndex;
  }
  return true;
}

/** Opens a collection under a key that had no value, or returns to an open one. */
function enter(levels: Level[], level: Level, awaitsChild: boolean): boolean {
  let top = levels.at(-1);
  // A sequence may stand at the indentation of its key.
  if (awaitsChild && (!top || level.indent > top.indent || (level.indent === top.indent && level.sequence))) {
    return levels.push(level) <= MAX_NESTING;
  }
  while (top && (top.indent > level.indent || (top.indent === level.indent && top.sequence && !level.sequence))) {
    levels.pop();
    top = levels.at(-1);
  }
  return top?.indent === level.indent && top.sequence === level.sequence;
}

const valuePatterns: RegExp[] = [];

/** A whole scalar with its last line ending, whose further lines stand deeper than `indent`. */
function valuePattern(indent: number): RegExp {
  const deeper = String.raw`\n+ {${indent + 1},}(?=[^ \n])`;
  return (valuePatterns[indent] ??= new RegExp(
    [
      String.raw`(?:[^-?:,[\]{}#&*!|>'"%@\x60 \n]|-(?=\w))${PLAIN_REST}(?:${deeper}${PLAIN_REST})*\n`,
      String.raw`'(?:[^'\n]|''|${deeper})*'\n`,
      String.raw`"(?:[^"\\\n]|\\[ "\\nt]|\\?${deeper})*"\n`,
      String.raw`[|>]-?\n( {${indent + 1},})[^ \n].*\n(?:\1.*\n|\n)*`,
      String.raw`\{\}\n|\[\]\n`,
    ].join('|'),
    'y',
  ));
}
