import type { Finding } from '../../findings/types.js';
import { subjectOf } from '../../kube/objects.js';
import { selects } from '../../kube/selector.js';
import { type Manifest, parseManifests } from '../../manifests/manifest.js';
import { compileTemplate, type Template } from '../../patterns/go-template.js';
import { remember } from '../../system/collections.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { at, type Fields, fieldsAt, isFields, listAt, stringAt, stringsAt } from '../../system/shape.js';
import { parseYaml } from '../../yaml/parse.js';
import { type Application, APPLICATIONS, parseApplication } from '../application.js';
import { invalidConfig, NotRenderedError, notRendered } from '../errors.js';
import type { Repositories } from '../repositories.js';
import { mergePatch } from '../settings.js';
import { flatten, type GeneratorContext, parametersOf } from './generators.js';

const MAX_APPLICATIONS = 10_000;

/** The Applications of an ApplicationSet's list and git generators, and a finding for each generator that gave none. */
export async function expandSet(
  set: Manifest,
  repositories: Repositories,
  argocdNamespace: string,
): Promise<{ applications: Application[]; findings: Finding[] }> {
  const spec = fieldsAt(set.object, 'spec');
  const subject = subjectOf(set.object);
  const project = stringAt(spec, 'template', 'spec', 'project') ?? '';
  const context = { goTemplate: spec.goTemplate === true, project, repositories, fill: filler(spec) };
  const generators = listAt(spec, 'generators');
  const applications: Application[] = [];
  const findings: Finding[] = [];
  if (generators.length === 0) {
    findings.push(invalidConfig(new InputError('the ApplicationSet has no generators', set.locate(['spec'])), subject));
  }
  for (const [index, generator] of generators.entries()) {
    const location = set.locate(['spec', 'generators', index]);
    try {
      const made = await objectsOf(spec, generator, context);
      applications.push(...made.map((fields) => applicationOf(set, fields, argocdNamespace)));
    } catch (error) {
      if (error instanceof InputError) findings.push({ location, ...invalidConfig(error, subject) });
      else if (error instanceof UnavailableError) findings.push(notRendered(error, subject, location));
      else throw error;
    }
  }
  return { applications, findings };
}

async function objectsOf(spec: Fields, generator: unknown, context: GeneratorContext): Promise<unknown[]> {
  const kind = Object.keys(fieldsAt(generator)).find((key) => key !== 'selector');
  if (!kind) throw new InputError('a generator is empty');
  const all = await parametersOf(kind, fieldsAt(generator, kind), context);
  if (all.length > MAX_APPLICATIONS)
    throw new InputError(`a generator is past the limit of ${MAX_APPLICATIONS} Applications`);
  const template = mergePatch(spec.template, withoutEmpty(fieldsAt(generator, kind, 'template')));
  const patch = stringAt(spec, 'templatePatch');
  return all
    .filter((parameters) => selects(at(generator, 'selector'), flatten(parameters)))
    .map((parameters) => {
      const filled = fillAll(template, (text) => context.fill(text, parameters));
      const patchFields = patch && fieldsAt(parseYaml(context.fill(patch, parameters), 'templatePatch')[0]?.value);
      // A patch cannot move an Application to another project.
      const project = { spec: { project: at(filled, 'spec', 'project') } };
      return patchFields ? [patchFields, project].reduce(mergePatch, filled) : filled;
    });
}

function applicationOf(set: Manifest, fields: unknown, argocdNamespace: string): Application {
  const { name, namespace } = set.object.metadata;
  const { apiVersion, kind } = APPLICATIONS;
  const whole = {
    apiVersion,
    kind,
    metadata: { ...fieldsAt(fields, 'metadata'), namespace },
    spec: at(fields, 'spec'),
  };
  const [{ object }] = parseManifests(JSON.stringify(whole), name) as [Manifest];
  const manifest: Manifest = { object, locate: (path) => set.locate(['spec', 'template', ...path]) };
  return { ...parseApplication(manifest, argocdNamespace), owner: { name, manifest: set } };
}

/** A generator's template must spell out required fields, and leaves them empty to mean "as in the set's". */
function withoutEmpty(fields: Fields): Fields {
  const kept = Object.entries(fields).filter(([, value]) => value !== '' && value !== null);
  return Object.fromEntries(kept.map(([key, value]) => [key, isFields(value) ? withoutEmpty(value) : value]));
}

function fillAll(value: unknown, fill: (text: string) => string): unknown {
  if (typeof value === 'string') return fill(value);
  if (Array.isArray(value)) return value.map((item) => fillAll(item, fill));
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [fill(key), fillAll(item, fill)]));
}

function filler(spec: Fields): GeneratorContext['fill'] {
  if (spec.goTemplate !== true) {
    // An unknown parameter stays as it is written.
    return (text, parameters) =>
      text.replace(/\{\{([^{}]*)\}\}/g, (whole, key: string) => stringAt(parameters, key.trim()) ?? whole);
  }
  const options = stringsAt(spec, 'goTemplateOptions').includes('missingkey=error')
    ? { missingKey: 'error' as const }
    : {};
  const templates = new Map<string, Template>();
  const compile = (text: string): Template => {
    try {
      return compileTemplate(text, options);
    } catch (error) {
      // Argo CD has more functions than Lockstep.
      throw error instanceof InputError ? new NotRenderedError(error.message) : error;
    }
  };
  return (text, parameters) =>
    text.includes('{{') ? remember(templates, text, () => compile(text)).render(parameters) : text;
}
