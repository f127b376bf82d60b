import { exitStatus } from '../findings/exit-status.js';
import { paintFor, type Paint } from '../findings/paint.js';
import { reportText } from '../findings/text.js';
import type { Report } from '../findings/types.js';
import { printable } from '../system/words.js';
import type { OutputFlags } from './options.js';

/** What a command says for people before the changes and findings, such as a plan or a diff. */
export interface Preface {
  text?: (paint: Paint) => string;
  markdown?: () => string;
  /** Added to the closing line, such as `14 images in 8 workloads`. */
  scope?: string;
}

/** Prints a command's result, and sets the exit status from its findings. */
export async function finish(report: Report, flags: OutputFlags, preface: Preface = {}): Promise<void> {
  process.exitCode = exitStatus(report.findings, flags);
  process.stdout.write(`${await format(report, flags, preface)}\n`);
}

async function format(report: Report, { output }: OutputFlags, preface: Preface): Promise<string> {
  switch (output) {
    case 'json':
      return JSON.stringify(report, undefined, 2);
    case 'sarif':
      return JSON.stringify((await import('../findings/sarif.js')).reportSarif(report), undefined, 2);
    case 'markdown':
      return (await import('../findings/markdown.js')).reportMarkdown(report, preface.markdown?.(), preface.scope);
    case 'text': {
      const paint = paintFor(process.stdout);
      return [preface.text?.(paint), reportText(report, paint, preface.scope)].filter(Boolean).join('\n\n');
    }
  }
}

const QUIET_AT_FIRST = 500;
const BETWEEN_LOGGED_LINES = 10_000;

/** Progress on standard error: one line that is rewritten on a terminal, and a line now and then in a log. */
export class Progress {
  private next = Date.now() + (process.stderr.isTTY ? QUIET_AT_FIRST : BETWEEN_LOGGED_LINES);
  private drawn = false;
  private waiting?: NodeJS.Timeout;

  show(text: string): void {
    clearTimeout(this.waiting);
    if (Date.now() < this.next) {
      // No other line may follow for long, as when a registry hangs.
      this.waiting = setTimeout(() => this.show(text), Math.max(0, this.next - Date.now())).unref();
      return;
    }
    const { isTTY } = process.stderr;
    const columns = process.stderr.columns || 80;
    this.drawn = isTTY;
    this.next = Date.now() + (isTTY ? 50 : BETWEEN_LOGGED_LINES);
    process.stderr.write(isTTY ? `\r\x1b[K${printable(text).slice(0, columns - 1)}` : `${printable(text)}\n`);
  }

  clear(): void {
    clearTimeout(this.waiting);
    if (this.drawn) process.stderr.write('\r\x1b[K');
    this.drawn = false;
  }
}
