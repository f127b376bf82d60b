import { join } from 'node:path';
import { type HelmOptions, helmTemplate } from '../../render/helm.js';
import { uniqueBy } from '../../system/collections.js';
import type { OpenSource } from '../open-source.js';
import type { RenderOptions } from '../render.js';
import { stringOf } from '../settings.js';
import { Stage } from '../stage.js';
import type { Chart } from './chart.js';
import { fileParametersOf, parametersOf, valuesFilesOf } from './inputs.js';

export function renderHelm(source: OpenSource, chart: Chart, options: RenderOptions): Promise<string> {
  const { application, settings } = source;
  return Stage.use((stage) => {
    const folder = stage.place('chart', chart.tree.nameOf(chart.folder));
    stageChart(stage, chart, folder);

    return helmTemplate(folder, {
      ...stageValues(stage, source),
      releaseName: settings.text('helm', 'releaseName') || application.name,
      namespace: settings.text('helm', 'namespace') || application.destination.namespace,
      kubeVersion: settings.text('helm', 'kubeVersion') || options.kubeVersion,
      apiVersions: settings.items('helm', 'apiVersions').map(stringOf),
      skipCrds: settings.flag('helm', 'skipCrds'),
      skipTests: settings.flag('helm', 'skipTests'),
      skipSchemaValidation: settings.flag('helm', 'skipSchemaValidation'),
      signal: options.signal,
    });
  });
}

/** Copies the chart, and does the work of `helm dependency build`, which would need credentials beside the chart. */
function stageChart(stage: Stage, chart: Chart, folder: string): void {
  if (chart.missing[0]) throw chart.missing[0];
  stage.copy(chart.tree, chart.folder, folder);
  const fetched = chart.subcharts.filter(({ vendored }) => !vendored).map((subchart) => subchart.chart);
  for (const [index, subchart] of uniqueBy(fetched, ({ tree, folder: own }) => `${tree.root}/${own}`).entries()) {
    stageChart(stage, subchart, join(folder, 'charts', `dependency-${index}`));
  }
}

function stageValues(stage: Stage, source: OpenSource): HelmOptions {
  const { settings } = source;
  const valuesFiles = valuesFilesOf(source, settings.last('helm', 'valueFiles')).map(({ tree, path }, index) =>
    stage.write(stage.place(`values-${index}.yaml`, tree.nameOf(path)), tree.read(path)?.text ?? ''),
  );
  const object = settings.merged('helm', 'valuesObject');
  const inline = object === undefined ? settings.text('helm', 'values') : JSON.stringify(object);
  if (inline) valuesFiles.push(stage.write(stage.place('inline.yaml', 'helm.values'), inline));

  const parameters = parametersOf(source, settings.last('helm', 'parameters'));
  const flags = (forced: boolean): string[] =>
    parameters
      .filter(({ forceString }) => forceString === forced)
      .map(({ name, value }) => `${key(name)}=${escaped(value)}`);
  const setFile = fileParametersOf(source, settings.last('helm', 'fileParameters')).map(
    ({ name, value }, index) => `${key(name)}=${escaped(stage.write(stage.place(`file-${index}.txt`, name), value))}`,
  );
  return { valuesFiles, set: flags(false), setString: flags(true), setFile };
}

/** A name such as `a=/etc/passwd,b` would otherwise make `--set-file` read a file of this machine. */
function key(name: string): string {
  return name.replace(/\\.|[,=\\]/gs, (found) => (found.length === 1 ? `\\${found}` : found));
}

/** As Argo CD does: commas stay in the value, unless it is a `{list}`. */
function escaped(value: string): string {
  return value.startsWith('{') && value.endsWith('}') ? value : value.replace(/(?<!\\),/g, '\\,');
}
