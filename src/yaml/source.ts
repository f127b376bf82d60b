/** A file's text, with lines counted only when someone asks for one. */
export class Source {
  private lineStarts?: number[];

  constructor(
    readonly file: string,
    readonly text: string,
  ) {}

  locate(offset: number): { file: string; line: number } {
    const starts = (this.lineStarts ??= lineStartsOf(this.text));
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { file: this.file, line: low + 1 };
  }

  /** The whole line around an offset, without its ending. */
  lineAround(offset: number): string {
    const { line } = this.locate(offset);
    return this.text.slice(this.lineStarts?.[line - 1], this.lineStarts?.[line]).replace(/[\r\n]+$/, '');
  }
}

function lineStartsOf(text: string): number[] {
  const ending = text.includes('\n') ? '\n' : '\r';
  const starts = [0];
  for (let index = text.indexOf(ending); index >= 0; index = text.indexOf(ending, index + 1)) starts.push(index + 1);
  return starts;
}
