export interface Block {
  label: string;
  /** The base64 text, without white space. */
  body: string;
  line: number;
}

export interface Blocks {
  blocks: Block[];
  /** What is wrong with the framing. It quotes no content. */
  damage?: string;
}

const LABEL = '(?:TRUSTED |X509 )?CERTIFICATE|(?:[A-Z]+ )?(?:PRIVATE|PUBLIC) KEY|X509 CRL|(?:DH|EC) PARAMETERS';
const BEGIN = new RegExp(`^-----BEGIN (${LABEL})-----$`);
const ANY_BEGIN = new RegExp(`^-----BEGIN (?:${LABEL})-----[ \t]*$`, 'm');

/** PEM that is indented or quoted inside another format, such as YAML or JSON, does not count. */
export function holdsPem(text: string): boolean {
  return ANY_BEGIN.test(text);
}

/** Text between blocks is a comment, as it is to OpenSSL and Go. */
export function readBlocks(text: string): Blocks {
  const blocks: Block[] = [];
  const { length } = text.trimEnd();
  let open: { label: string; index: number; start: number } | undefined;
  let [index, counted] = [0, -1];
  for (const match of text.matchAll(/^-.*/gm)) {
    for (let feed; (feed = text.indexOf('\n', counted + 1)) >= 0 && feed < match.index; counted = feed) index++;
    const line = match[0].trimEnd();
    const start = match.index + line.length;
    const last = start === length;
    if (open && line === `-----END ${open.label}-----`) {
      const body = text.slice(open.start, match.index).replace(/\s/g, '');
      blocks.push({ label: open.label, body, line: open.index + 1 });
      open = undefined;
    } else if (open) {
      if (!line.startsWith('-----END') || last) break;
      return { blocks, damage: `is unparsable: line ${index + 1} is not a proper END line` };
    } else if (BEGIN.test(line)) {
      open = { label: line.slice('-----BEGIN '.length, -'-----'.length), index, start };
    } else if (last && ('-----BEGIN '.startsWith(line) || line.startsWith('-----BEGIN '))) {
      return { blocks, damage: `is cut off: it ends inside the BEGIN line at line ${index + 1}` };
    } else if (BEGIN.test(line.replace('END', 'BEGIN'))) {
      return { blocks, damage: `is cut off: the block that ends at line ${index + 1} has no BEGIN line` };
    }
  }
  return { blocks, damage: open && `is cut off: the block that begins at line ${open.index + 1} has no END line` };
}
