import { type Event, EVENT_ID, parseEvents, YAMLException } from 'js-yaml';
import { InputError } from '../system/errors.js';
import type { YamlDocument } from './nodes.js';
import { withFlowOnOneLine } from './outdented.js';
import { Source } from './source.js';
import { MAX_DEPTH, TreeBuilder, UNRENDERED_TEMPLATE } from './tree.js';

/**
 * Every document of a YAML or JSON text that is not empty, with positions.
 * @throws InputError with the file, the line and the cause
 */
export function parseYaml(text: string, file: string): YamlDocument[] {
  return parseSpan(new Source(file, text), 0, text.length);
}

/** Parses whole documents between two offsets. Positions count from the start of the source. */
export function parseSpan(source: Source, start: number, end: number): YamlDocument[] {
  const span = source.text.slice(start, end);
  return new TreeBuilder(source, span, start, eventsOf(source, span, start)).documents();
}

function eventsOf(source: Source, span: string, start: number): Event[] {
  try {
    return lenientEvents(span);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const offset = start + Math.min(error.mark?.position ?? 0, span.length - 1);
    // A template's braces often break the syntax only a few lines further down.
    const template = /(?<![^\n])[^#"'\n]*\{\{/.exec(span.slice(0, span.indexOf('\n', offset - start) + 1 || undefined));
    if (template && offset - start - template.index < 400) {
      throw new InputError(UNRENDERED_TEMPLATE, source.locate(start + template.index));
    }
    // The exception's own message quotes the lines around it, which may hold a secret.
    throw new InputError(`broken YAML: ${error.reason}`, source.locate(offset));
  }
}

function lenientEvents(span: string): Event[] {
  try {
    return parseEvents(span, { maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof YAMLException) || error.reason !== 'deficient indentation') throw error;
    const events = parseEvents(withFlowOnOneLine(span), { maxDepth: MAX_DEPTH });
    // Values are read from the text as it was written, where they have lines to fold.
    return events.map((event) => (event.type === EVENT_ID.SCALAR ? { ...event, fast: false } : event));
  }
}
