import { posix } from 'node:path';
import type { Location } from '../../findings/types.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { at, isFields, listAt, type Path, stringsAt } from '../../system/shape.js';
import { locate, resolved } from '../../yaml/nodes.js';
import { parseYaml } from '../../yaml/parse.js';
import type { Layer, Layers } from '../layers.js';
import type { OpenSource } from '../open-source.js';
import { stringOf } from '../settings.js';
import { beneath, nodeOf, rootOf, rootsIn, textOf, valueOf, whereIs, type Written } from '../written.js';
import { type Chart, type Subchart, textAt } from './chart.js';
import { fileParametersOf, type Parameter, parametersOf, valuesFilesOf } from './inputs.js';
import { parseValuePath, startsWith } from './value-path.js';

/** A document of values, or one parameter. */
export interface ValuesSheet {
  kind: Layer['kind'];
  root: Written;
  /** The value path at which the root stands: a subchart's key, or a parameter's name. */
  prefix: Path;
  /** A parameter's value. */
  text?: string;
  discardedBy?: Written;
}

interface Scope {
  prefix: Path;
  chart: Chart;
  subchart?: Subchart;
}

/** The values of a Helm source, merged as Helm merges them, without running it. */
export class HelmValues {
  /** Weakest first. */
  readonly sheets: ValuesSheet[];
  readonly doubts: string[] = [];
  /** The chart and its subcharts, each before its parent. */
  private readonly scopes: Scope[];

  /** @throws InputError, or UnavailableError for a values file at a URL */
  constructor(readonly source: OpenSource) {
    this.scopes = source.chart ? scopesOf(source.chart, []) : [];
    this.sheets = [...this.defaults(), ...this.valuesFiles(), ...this.inlineValues(), ...this.parameters()];
    for (const { chart, subchart } of this.scopes) {
      this.doubts.push(...chart.missing.map(({ message }) => message));
      const imports = listAt(subchart?.dependency && valueOf(subchart.dependency), 'import-values');
      if (imports.length > 0) this.doubts.push(`the chart imports values from ${chart.name}`);
    }
  }

  /** Every layer that sets a scalar at the path. A null is a layer whose text is empty. */
  layersOf(path: Path): Layers {
    const layers: Layer[] = [];
    let winner: Layer | undefined;
    for (const sheet of this.sheets) {
      const layer = layerIn(sheet, path);
      if (layer) layers.push(layer);
      if (!sheet.discardedBy && (layer || (winner && removes(sheet, path, winner)))) winner = layer;
    }
    return { layers, winner };
  }

  /** The appVersion of the chart or subchart that a path belongs to. */
  appVersionFor(path: Path): Layer | undefined {
    const chart = this.scopes.find(({ prefix }) => startsWith(path, prefix))?.chart;
    const text = chart && textAt(chart.metadata, 'appVersion');
    return chart && text ? { ...beneath(chart.metadata, 'appVersion'), kind: 'app-version', text } : undefined;
  }

  /** False if the path belongs to a subchart that its condition or its tags switch off. */
  isEnabled(path: Path): boolean {
    return this.scopes.every(({ prefix, subchart }) => {
      if (!subchart?.dependency || !startsWith(path, prefix)) return true;
      const conditions = textAt(subchart.dependency, 'condition').split(',');
      const decided = conditions
        .map((condition) => this.flag([...prefix.slice(0, -1), ...parseValuePath(condition.trim())]))
        .find((flag) => flag !== undefined);
      const tags = stringsAt(valueOf(subchart.dependency), 'tags').map((tag) => this.flag(['tags', tag]));
      return decided ?? (tags.includes(true) || !tags.includes(false));
    });
  }

  private flag(path: Path): boolean | undefined {
    const { winner } = this.layersOf(path);
    const value = winner && (winner.kind === 'parameter' ? winner.text.toLowerCase() : valueOf(winner));
    return [true, 'true', false, 'false'].includes(value as string) ? String(value) === 'true' : undefined;
  }

  private defaults(): ValuesSheet[] {
    return this.scopes.flatMap(({ prefix, chart: { tree, folder } }) =>
      rootsIn(tree, posix.join(folder, 'values.yaml')).map((root): ValuesSheet => ({ kind: 'chart', root, prefix })),
    );
  }

  private valuesFiles(): ValuesSheet[] {
    return this.eachOf('valueFiles', (list) =>
      valuesFilesOf(this.source, list)
        .flatMap(({ tree, path }) => rootsIn(tree, path))
        .map((root) => ({ kind: 'values-file', root: mapping(root), prefix: [] })),
    );
  }

  private inlineValues(): ValuesSheet[] {
    const objects = this.source.settings.all('helm', 'valuesObject');
    if (objects.slice(1).some((patch) => JSON.stringify(valueOf(patch)).includes(':null'))) {
      this.doubts.push('an override file removes a key from valuesObject');
    }
    const sheetOf = (root: Written): ValuesSheet => ({ kind: 'inline-values', root: mapping(root), prefix: [] });
    const texts = this.eachOf('values', (text) => rootsOfText(text).map(sheetOf), objects[0]);
    return [...texts, ...objects.map(sheetOf)];
  }

  private parameters(): ValuesSheet[] {
    const sheetOf = ({ name, written }: Parameter, text: string): ValuesSheet => ({
      kind: 'parameter',
      root: written,
      prefix: parseValuePath(name),
      text,
    });
    const asHelmReads = ({ value, forceString }: Parameter): string =>
      !forceString && /^null$/i.test(value) ? '' : value.replace(/\\(.)/gs, '$1');
    return [
      ...this.eachOf('parameters', (list) =>
        parametersOf(this.source, list).map((one) => sheetOf(one, asHelmReads(one))),
      ),
      ...this.eachOf('fileParameters', (list) =>
        fileParametersOf(this.source, list).map((one) => sheetOf(one, one.value)),
      ),
    ];
  }

  /** The sheets of a setting in the spec and in each override file. All but the last are discarded. */
  private eachOf(key: string, read: (setting: Written) => ValuesSheet[], replacement?: Written): ValuesSheet[] {
    const places = this.source.settings.all('helm', key);
    const winner = replacement ?? places.at(-1);
    return places.flatMap((place) => {
      if (place === winner) return read(place);
      try {
        return read(place).map((sheet) => ({ ...sheet, discardedBy: winner }));
      } catch (error) {
        // Argo CD never reads it, so its faults do no harm.
        if (error instanceof InputError || error instanceof UnavailableError) return [];
        throw error;
      }
    });
  }
}

function scopesOf(chart: Chart, prefix: Path, subchart?: Subchart): Scope[] {
  const beneathIt = chart.subcharts.flatMap((child) => scopesOf(child.chart, [...prefix, child.key], child));
  return [...beneathIt, { prefix, chart, subchart }];
}

function mapping(root: Written): Written {
  if (!isFields(valueOf(root))) throw new InputError('Helm values must be a mapping', whereIs(root));
  return root;
}

/** The documents in the text of `helm.values`, with the lines of the file that holds it. */
function rootsOfText(within: Written): Written[] {
  const [start, node] = [whereIs(within), nodeOf(within)];
  const scalar = node && resolved(node);
  const isBlock = !scalar || (scalar.kind === 'scalar' && scalar.style === 'block');
  const lineOf = (inner = 1): Location | undefined =>
    start?.line && isBlock ? { file: start.file, line: start.line + inner - 1 } : start;
  try {
    return parseYaml(stringOf(within), 'helm.values').map((document) =>
      rootOf(document, { kind: within.holder.kind, within, locate: (path) => lineOf(locate(document, path).line) }),
    );
  } catch (error) {
    if (!(error instanceof InputError) || error.location?.file !== 'helm.values') throw error;
    throw new InputError(`in helm.values, ${error.reason}`, lineOf(error.location.line));
  }
}

function layerIn({ kind, root, prefix, text, discardedBy }: ValuesSheet, path: Path): Layer | undefined {
  if (!startsWith(path, prefix)) return undefined;
  const rest = { kind, ...(discardedBy && { discardedBy }) };
  if (text !== undefined) return path.length === prefix.length ? { ...root, ...rest, text } : undefined;
  const written = beneath(root, ...path.slice(prefix.length));
  const found = valueOf(written) === null ? '' : textOf(written);
  return found === undefined ? undefined : { ...written, ...rest, text: found };
}

/** Whether a sheet that does not set the path takes the value away all the same. Only mappings merge. */
function removes({ root, prefix, text }: ValuesSheet, path: Path, held: Layer): boolean {
  if (text !== undefined) {
    // A parameter edits a list from a values file, but starts a new one in place of a chart's.
    const list = prefix.findIndex((step) => typeof step === 'number');
    const replacesList = held.kind === 'chart' && list >= 0 && startsWith(path, prefix.slice(0, list));
    return replacesList || startsWith(path, prefix) || startsWith(prefix, path);
  }
  if (!startsWith(path, prefix)) return false;
  let value = valueOf(root);
  for (const step of path.slice(prefix.length)) {
    if (!isFields(value)) break;
    value = at(value, step);
  }
  return value !== undefined;
}
