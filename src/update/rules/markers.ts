import { InputError } from '../../system/errors.js';
import type { YamlDocument } from '../../yaml/nodes.js';
import { parseYaml } from '../../yaml/parse.js';
import { Source } from '../../yaml/source.js';
import { commentRule } from './comment.js';
import { Faults, RuleFault } from './faults.js';
import { fluxRules } from './flux-markers.js';
import type { FluxObjects } from './flux.js';
import { markedValues, MARKER } from './marked-values.js';
import { mayHoldNearMarkers } from './near-markers.js';
import type { MarkerRules } from './types.js';

/** A quick screen, so that only the few files with markers are parsed. */
export function mayHoldMarkers(text: string): boolean {
  return MARKER.test(text) || mayHoldNearMarkers(text);
}

/** The rules of a YAML file's Flux markers and `# lockstep:` comments. `file` is relative to the repository's root. */
export async function markerRules(text: string, file: string, flux: FluxObjects): Promise<MarkerRules> {
  const faults = new Faults();
  const documents = mayHoldMarkers(text) ? await faults.attempt(() => documentsOf(text, file)) : undefined;
  const values = documents ? markedValues(documents, new Source(file, text), faults) : [];
  const rules = await fluxRules(
    values.filter(({ tool }) => tool === 'flux'),
    flux,
    faults,
  );
  for (const value of values.filter(({ tool }) => tool === 'lockstep')) {
    const rule = await faults.attempt(() => commentRule(value));
    if (rule) rules.push(rule);
  }
  return { rules: rules.sort((a, b) => (a.location?.line ?? 0) - (b.location?.line ?? 0)), findings: faults.findings };
}

function documentsOf(text: string, file: string): YamlDocument[] {
  try {
    return parseYaml(text, file);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const fix = 'Mend the file. In a Helm chart, put the marker in a values file, not in a template.';
    throw new RuleFault(`the file has markers but cannot be read: ${error.reason}`, fix, error.location);
  }
}
