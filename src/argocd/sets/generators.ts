import { posix } from 'node:path';
import { InputError } from '../../system/errors.js';
import { at, type Fields, fieldsAt, isFields, listAt, stringAt, stringMapAt } from '../../system/shape.js';
import { parseYaml } from '../../yaml/parse.js';
import { NotRenderedError } from '../errors.js';
import { matchesGlob } from '../globs.js';
import type { Repositories } from '../repositories.js';
import type { SourceTree } from '../source-tree.js';

export interface GeneratorContext {
  goTemplate: boolean;
  project: string;
  repositories: Repositories;
  fill(text: string, parameters: Fields): string;
}

/** The parameters of each Application that a generator makes: nested for Go templates, else flat. */
export async function parametersOf(kind: string, generator: Fields, context: GeneratorContext): Promise<Fields[]> {
  if (kind === 'list') {
    const more = parseYaml(stringAt(generator, 'elementsYaml') ?? '', 'elementsYaml')[0]?.value;
    const elements = [...listAt(generator, 'elements'), ...listAt(more)];
    if (!elements.every(isFields)) throw new InputError('each element of a list generator must be a mapping');
    return context.goTemplate ? elements : elements.map((element) => flatten(element));
  }
  if (kind !== 'git') {
    throw new NotRenderedError(
      `its ${kind} generator is not expanded`,
      'Read the live Applications with --cluster, or give them as files.',
    );
  }
  const { repoURL, revision = '' } = stringMapAt(generator);
  if (!repoURL) throw new InputError('a git generator has no repoURL');
  const tree = await context.repositories.open({ repoURL, targetRevision: revision }, context);
  const found = listAt(generator, 'directories').length > 0 ? directories(tree, generator) : files(tree, generator);
  return found.map((match) => withValues(parametersOfMatch(match, generator, context), generator, context));
}

/** `{a: {b: 1}}` as `{'a.b': '1'}`. */
export function flatten(value: unknown, prefix = ''): Record<string, string> {
  if (typeof value !== 'object' || value === null) return { [prefix]: value === null ? '<nil>' : `${value as string}` };
  const entries = Object.entries(value).flatMap(([key, item]) =>
    Object.entries(flatten(item, prefix ? `${prefix}.${key}` : key)),
  );
  return Object.fromEntries(entries);
}

interface Match {
  folder: string;
  filename?: string;
  content: Fields;
}

function selected(paths: string[], rules: unknown[], dialect: 'git' | 'path'): string[] {
  return paths.filter((path) => {
    const matching = rules.filter((rule) => {
      const pattern = stringAt(rule, 'path') ?? '';
      // Folders are matched by Go's path.Match, in which two stars are no more than one.
      return matchesGlob(dialect === 'path' ? pattern.replace(/\*+/g, '*') : posix.normalize(pattern), path, dialect);
    });
    return matching.length > 0 && !matching.some((rule) => at(rule, 'exclude') === true);
  });
}

function directories(tree: SourceTree, generator: Fields): Match[] {
  const isVisible = (path: string): boolean => !posix.basename(path).startsWith('.');
  return selected([...tree.walk('.', isVisible)], listAt(generator, 'directories'), 'path')
    .filter((path) => isVisible(path) && !tree.isLink(path) && tree.kind(path) === 'folder')
    .map((folder) => ({ folder, content: {} }));
}

function files(tree: SourceTree, generator: Fields): Match[] {
  const rules = listAt(generator, 'files');
  if (rules.length === 0) throw new InputError('a git generator has neither directories nor files');
  const paths = selected([...tree.walk('.')].sort(), rules, 'git').filter((path) => tree.kind(path) === 'file');
  return paths.flatMap((path) =>
    [tree.documents(path)[0]?.value ?? {}].flat().map((content): Match => {
      if (isFields(content)) return { folder: posix.dirname(path), filename: posix.basename(path), content };
      throw new InputError("a generator's file must hold a mapping, or a list of them", { file: tree.nameOf(path) });
    }),
  );
}

function parametersOfMatch({ folder, filename, content }: Match, generator: Fields, context: GeneratorContext): Fields {
  const basename = posix.basename(folder);
  const names = {
    basename,
    basenameNormalized: normalized(basename),
    ...(filename && { filename, filenameNormalized: normalized(filename) }),
  };
  const segments = folder.split('/');
  const prefix = stringAt(generator, 'pathParamPrefix');
  if (context.goTemplate) {
    const path = { path: folder, ...names, segments };
    return { ...content, ...(prefix ? { [prefix]: { path } } : { path }) };
  }
  const key = prefix ? `${prefix}.path` : 'path';
  const indexed = Object.fromEntries(segments.map((segment, index) => [`${key}[${index}]`, segment]));
  return { ...flatten(content), [key]: folder, ...flatten(names, key), ...indexed };
}

function withValues(parameters: Fields, generator: Fields, context: GeneratorContext): Fields {
  if (Object.keys(fieldsAt(generator, 'values')).length === 0) return parameters;
  const entries = Object.entries(stringMapAt(generator, 'values'));
  const values = Object.fromEntries(entries.map(([key, text]) => [key, context.fill(text, parameters)]));
  return { ...parameters, ...(context.goTemplate ? { values } : flatten(values, 'values')) };
}

function normalized(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^-a-z0-9.]/g, '-')
    .slice(0, 253)
    .replace(/^[-.]+|[-.]+$/g, '');
}
