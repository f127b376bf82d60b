// A subset of Go's text/template. Of the npm packages, one lacks `eq`, `printf`, variables and trim markers, and another
// has no licence.
import { InputError } from '../system/errors.js';
import { execute, type TemplateOptions } from './go-template/execute.js';
import { parse } from './go-template/parse.js';
import { MAX_TEXT_LENGTH, TemplateFault } from './go-template/values.js';

export { stringMap } from './go-template/values.js';

export interface Template {
  /** @throws InputError */
  render(data: unknown): string;
}

/**
 * `name` is what errors call the template.
 * @throws InputError for wrong syntax or an unsupported function
 */
export function compileTemplate(text: string, options: TemplateOptions & { name?: string } = {}): Template {
  const explained = <Result>(act: () => Result): Result => {
    try {
      return act();
    } catch (error) {
      if (!(error instanceof TemplateFault)) throw error;
      const line = text.includes('\n') ? `, line ${text.slice(0, error.offset).split('\n').length}` : '';
      throw new InputError(`${options.name ?? 'the template'}${line}: ${error.message}`);
    }
  };
  const nodes = explained(() => {
    if (text.length > MAX_TEXT_LENGTH) throw new TemplateFault(`it is longer than ${MAX_TEXT_LENGTH} characters`, 0);
    return parse(text);
  });
  return { render: (data) => explained(() => execute(nodes, data, options)) };
}
