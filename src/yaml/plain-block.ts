// Nine tenths of an operator's install manifest are resource definitions, which name no image. Parsing them takes
// longer than all the rest of a check, yet broken YAML in one must still be reported. This recognises, about ten times
// faster, the block style that generators print. It may reject valid YAML, which is then parsed; never the reverse.

const UNUSUAL_CHARACTER = /[^\n -~\u00a1-\u2027\u202a-\ud7ff]/;
const HEADING = /^(?:#.*\n)*/;
const MARGIN = / */y;
const KEY = String.raw`[\w$][\w./$-]{0,200}:`;
const PLAIN_REST = String.raw`[^\n:#]*(?:(?::(?![ \n])|(?<! )#)[^\n:#]*)*`;
// Each takes a whole entry from the start of its line. The value of `- key:` stands two columns deeper.
const KEYED_ITEM = new RegExp(String.raw`( *)- ${KEY}(?:\n| ${valuePattern(3)})`, 'y');
const ENTRY = new RegExp(String.raw`( *)(?:${KEY}\n|(?:${KEY}|-) ${valuePattern(1)})`, 'y');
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
    if (text[position] === '\n') {
      position++;
      continue;
    }
    const start = endOf(MARGIN, text, position);
    const indent = start - position;
    const sequence = text[start] === '-';
    const keyedEnd = sequence ? endOf(KEYED_ITEM, text, position) : 0;
    position = keyedEnd || endOf(ENTRY, text, position);
    if (position === 0 || !enter(levels, { indent, sequence }, awaitsChild)) return false;
    if (keyedEnd) levels.push({ indent: indent + 2, sequence: false });
    awaitsChild = text[position - 2] === ':' && text.indexOf('\n', start) === position - 1;
  }
  return true;
}

/** Where a sticky pattern's match ends, or 0. */
function endOf(pattern: RegExp, text: string, position: number): number {
  pattern.lastIndex = position;
  return pattern.test(text) ? pattern.lastIndex : 0;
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

/** A whole scalar with its last line ending, whose further lines stand `columns` or more beyond the first group. */
function valuePattern(columns: number): string {
  const margin = String.raw`\1 {${columns},}`;
  const deeper = String.raw`\n+${margin}(?=[^ \n])`;
  const forms = [
    String.raw`(?:[^-?:,[\]{}#&*!|>'"%@\x60 \n]|-(?=\w))${PLAIN_REST}(?:${deeper}${PLAIN_REST})*\n`,
    String.raw`'(?:[^'\n]|''|${deeper})*'\n`,
    String.raw`"(?:[^"\\\n]|\\[ "\\nt]|\\?${deeper})*"\n`,
    String.raw`[|>]-?\n(${margin})[^ \n].*\n(?:\2.*\n|\n)*`,
    String.raw`\{\}\n|\[\]\n`,
  ];
  return `(?:${forms.join('|')})`;
}
