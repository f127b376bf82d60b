import { isFields } from '../../system/shape.js';
import { callFunction } from './functions.js';
import type { Block, Node, Pipeline, Term } from './parse.js';
import { checkLength, isNil, isTrue, kindOf, show, sortedEntries, TemplateFault } from './values.js';

export interface TemplateOptions {
  /** Go's `missingkey=error`. Without it, a missing key prints `<no value>`. */
  missingKey?: 'error';
}

type Jump = 'break' | 'continue' | undefined;

/** A step, or a hundred characters made, counts as one. */
const MAX_WORK = 1_000_000;
const MAX_VALUE_DEPTH = 100;

export function execute(nodes: readonly Node[], data: unknown, options: TemplateOptions): string {
  const run = new Run(data, options);
  run.list(nodes);
  return run.output;
}

class Run {
  output = '';
  private work = 0;
  /** Innermost last. */
  private readonly variables: { name: string; value: unknown }[];

  constructor(
    data: unknown,
    private readonly options: TemplateOptions,
  ) {
    this.variables = ['$', '.'].map((name) => ({ name, value: data }));
  }

  list(nodes: readonly Node[]): Jump {
    for (const node of nodes) {
      try {
        const jump = this.node(node);
        if (jump) return jump;
      } catch (error) {
        if (error instanceof TemplateFault && typeof node !== 'string') error.offset ??= node.offset;
        throw error;
      }
    }
    return undefined;
  }

  private node(node: Node): Jump {
    this.spend(1);
    if (typeof node === 'string') return this.write(node);
    if ('body' in node) return this.scoped(() => (node.kind === 'range' ? this.range(node) : this.branch(node)));
    if (node.kind !== 'action') return node.kind;
    const value = this.evaluate(node.pipeline.value);
    if (node.pipeline.variables.length === 0) return this.write(isNil(value) ? '<no value>' : show(value));
    this.bind(node.pipeline, [value]);
    return undefined;
  }

  private branch({ kind, pipeline, body, otherwise }: Block): Jump {
    const value = this.read(pipeline.value);
    this.bind(pipeline, [value]);
    if (!isTrue(value)) return this.list(otherwise);
    if (kind === 'with') this.variables.push({ name: '.', value });
    return this.list(body);
  }

  private range({ pipeline, body, otherwise }: Block): Jump {
    const [count, entries] = entriesOf(this.evaluate(pipeline.value));
    this.spend(count);
    if (count === 0) return this.list(otherwise);
    for (const [key, value] of entries) {
      const jump = this.scoped(() => {
        this.bind(pipeline, pipeline.variables.length === 2 ? [key, value] : [value]);
        this.variables.push({ name: '.', value });
        return this.list(body);
      });
      if (jump === 'break') break;
    }
    return undefined;
  }

  private evaluate(term: Term): unknown {
    this.spend(1);
    switch (term.kind) {
      case 'constant':
        return term.value;
      case 'variable':
        return this.variable(term.name).value;
      case 'field':
        return this.field(this.evaluate(term.of), term.name);
      case 'call':
        return this.call(term.name, term.args);
    }
  }

  /** A value that is about to be looked through, which takes longer for a large one. */
  private read(term: Term): unknown {
    const value = this.evaluate(term);
    if (typeof value === 'string' || Array.isArray(value)) this.spend(value.length / 100);
    else if (isFields(value)) this.spend(Object.keys(value).length);
    return value;
  }

  private field(owner: unknown, name: string): unknown {
    if (isFields(owner) && Object.hasOwn(owner, name)) return owner[name];
    if (!isFields(owner) && owner !== undefined) throw new TemplateFault(`${kindOf(owner)} has no field ${name}`);
    if (this.options.missingKey === 'error') throw new TemplateFault(`there is no value for .${name}`);
    return undefined;
  }

  private call(name: string, terms: readonly Term[]): unknown {
    const args: unknown[] = [];
    for (const term of terms) {
      const value = this.read(term);
      if ((name === 'and' || name === 'or') && isTrue(value) === (name === 'or')) return value;
      args.push(value);
    }
    if (name === 'has') this.weigh(args, 0);
    const result = callFunction(name, args, (steps) => this.spend(steps));
    checkLength(this.weigh(result, 0));
    return result;
  }

  /** About the printed size. Lists that hold each other twice are small in memory, and vast when printed. */
  private weigh(value: unknown, depth: number): number {
    const own = typeof value === 'string' ? value.length : 1;
    this.spend(1 + own / 100);
    if (depth > MAX_VALUE_DEPTH) throw new TemplateFault(`a value nests deeper than ${MAX_VALUE_DEPTH} levels`);
    if (typeof value !== 'object' || value === null) return own;
    return Object.values(value).reduce((sum: number, item) => sum + this.weigh(item, depth + 1), own);
  }

  private bind({ variables, declares }: Pipeline, values: unknown[]): void {
    variables.forEach((name, index) => {
      if (declares) this.variables.push({ name, value: values[index] });
      else this.variable(name).value = values[index];
    });
  }

  private variable(name: string): { value: unknown } {
    this.spend(this.variables.length / 100);
    const found = this.variables.findLast((variable) => variable.name === name);
    if (!found) throw new TemplateFault(`the variable ${name} is not defined`);
    return found;
  }

  private scoped(act: () => Jump): Jump {
    const { length } = this.variables;
    const jump = act();
    this.variables.length = length;
    return jump;
  }

  private write(text: string): undefined {
    checkLength((this.output += text).length);
  }

  private spend(work: number): void {
    if ((this.work += work) > MAX_WORK) throw new TemplateFault(`it takes more than ${MAX_WORK} steps`);
  }
}

function entriesOf(value: unknown): [count: number, entries: Iterable<[unknown, unknown]>] {
  if (isNil(value)) return [0, []];
  if (Array.isArray(value)) return [value.length, value.entries()];
  if (isFields(value)) return [Object.keys(value).length, sortedEntries(value)];
  if (typeof value !== 'number' || !Number.isInteger(value))
    throw new TemplateFault(`range cannot go over ${kindOf(value)}`);
  return [Math.max(value, 0), counting(value)];
}

function* counting(end: number): Generator<[number, number]> {
  for (let index = 0; index < end; index++) yield [index, index];
}
