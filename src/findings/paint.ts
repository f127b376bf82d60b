import { printable } from '../system/words.js';

const STYLES = { plain: '', bold: '1', dim: '2', red: '31', green: '32', yellow: '33', magenta: '35', cyan: '36' };

export type Style = keyof typeof STYLES;

/** Styles text for a terminal. Control characters in the text are spelled out. */
export type Paint = (style: Style, text: string) => string;

export const unpainted: Paint = (_, text) => printable(text);

export function paintFor(stream: { isTTY?: boolean }, env: NodeJS.ProcessEnv = process.env): Paint {
  const wanted = env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : stream.isTTY && env.TERM !== 'dumb';
  if (env.NO_COLOR || !wanted) return unpainted;
  return (style, text) => (style === 'plain' ? printable(text) : `\x1b[${STYLES[style]}m${printable(text)}\x1b[0m`);
}
