import { groupOf, type KubeObject } from '../../kube/objects.js';
import { InputError } from '../../system/errors.js';
import { at } from '../../system/shape.js';
import { imageUses } from '../../workloads/images.js';
import { isBuiltInWorkload } from '../../workloads/pods.js';
import type { YamlDocument } from '../../yaml/nodes.js';
import { parseSpan } from '../../yaml/parse.js';
import { isPlainBlockYaml } from '../../yaml/plain-block.js';
import { Source } from '../../yaml/source.js';
import { UNRENDERED_TEMPLATE } from '../../yaml/tree.js';
import { type Manifest, wholeManifestsIn } from '../../manifests/manifest.js';

export interface Objects {
  manifests: Manifest[];
  /** How many objects there were, with the definitions that `manifests` leaves out. */
  count: number;
}

const SEPARATOR = /^--- *\n/gm;
// The definitions of resources and roles say nothing about images, or about who needs whom.
const DEFINITION =
  /^apiVersion: [^\s/]+\.k8s\.io\/.*\nkind: (?:CustomResourceDefinition|(?:Cluster)?Role(?:Binding)?)$/m;
// Beyond this, the recogniser's patterns could overflow the stack. The API server refuses larger objects anyway.
const LARGEST_DEFINITION = 3 * 2 ** 20;

/**
 * The objects of a file that is about to be applied.
 * @param sound definitions already found to be valid YAML: an upgrade and its base share most of theirs
 */
export function objectsInText(written: string, file: string, sound = new Set<string>()): Objects {
  const text = withoutSeams(written);
  const source = new Source(file, text);
  const documents: YamlDocument[][] = [];
  let definitions = 0;
  let unparsed = 0;
  for (const [start, end] of documentSpans(text)) {
    const span = text.slice(start, end);
    if (span.length > LARGEST_DEFINITION || !DEFINITION.test(span)) continue;
    if (!sound.has(span) && !isPlainBlockYaml(span)) continue;
    sound.add(span);
    if (start > unparsed) documents.push(parseSpan(source, unparsed, start));
    definitions++;
    unparsed = end;
  }
  documents.push(parseSpan(source, unparsed, text.length));
  const manifests = documents.flat().flatMap(wholeManifestsIn);
  manifests.forEach(assertKnownKind);
  manifests.forEach(assertRendered);
  return { manifests, count: manifests.length + definitions };
}

/** Joined files keep their byte order marks, and kubectl takes JSON objects one after another. Lines keep their numbers. */
function withoutSeams(text: string): string {
  const unmarked = text.replaceAll('\n\uFEFF', '\n');
  return /^\s*\{\s*"/.test(unmarked) ? unmarked.replace(/(\}\s*\n)(?=\{)/g, '$1--- ') : unmarked;
}

function* documentSpans(text: string): Generator<[number, number]> {
  let start = 0;
  for (const { index, 0: separator } of text.matchAll(SEPARATOR)) {
    yield [start, index];
    start = index + separator.length;
  }
  yield [start, text.length];
}

/** A misspelt kind would hide the object's images too. */
function assertKnownKind(manifest: Manifest): void {
  const { object } = manifest;
  const runsPods = [['containers'], ['template', 'spec'], ['jobTemplate']].some((path) => at(object.spec, ...path));
  const misplaced = runsPods && !isBuiltInWorkload(object) && !/\.|^extensions$/.test(groupOf(object));
  if (misplaced || isMisspeltApplication(object)) {
    throw new InputError(`${object.apiVersion} has no kind ${JSON.stringify(object.kind)}`, manifest.locate(['kind']));
  }
}

function isMisspeltApplication(object: KubeObject): boolean {
  const deploys = ['destination', 'generators'].some((field) => at(object.spec, field));
  return groupOf(object) === 'argoproj.io' && deploys && !['Application', 'ApplicationSet'].includes(object.kind);
}

/** In quotes, a template's braces are valid YAML. */
function assertRendered(manifest: Manifest): void {
  const templated =
    isBuiltInWorkload(manifest.object) && imageUses(manifest.object).find(({ text }) => text.includes('{{'));
  if (templated) throw new InputError(UNRENDERED_TEMPLATE, manifest.locate(templated.path));
}
