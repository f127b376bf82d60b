import { traceHelm } from '../../argocd/helm/images.js';
import { HelmValues } from '../../argocd/helm/values.js';
import { entriesOfSource } from '../../argocd/kustomize/entries.js';
import { readKustomization } from '../../argocd/kustomize/kustomization.js';
import type { Trace } from '../../argocd/layers.js';
import type { OpenSource } from '../../argocd/open-source.js';
import { Settings } from '../../argocd/settings.js';
import { traceImages } from '../../argocd/trace.js';
import type { Manifest } from '../../manifests/manifest.js';
import { stringsAt } from '../../system/shape.js';
import type { ApplicationRule, WriteTarget } from '../rules/types.js';
import type { Renders } from './renders.js';
import { isImageOf } from './site.js';

/** What one source runs: by its files, and where those leave doubt, by a render. */
export class Survey {
  readonly source: OpenSource;
  readonly trace: Trace;
  /** The images that the Application's status lists. */
  readonly reported: string[];
  /** False if a plugin renders it, or renders are switched off. */
  readonly canRender: boolean;
  private helm?: HelmValues;
  private images?: Promise<string[]>;
  private manifests?: Promise<Manifest[]>;

  /** `edited` names the settings that a draft has changed. Only sources with the same edits share a render. */
  constructor(
    opened: OpenSource,
    target: WriteTarget | undefined,
    private readonly renders: Renders,
    private readonly edited: readonly string[] = [],
  ) {
    this.source = opened.type === 'Plugin' ? behindPlugin(opened, target) : opened;
    this.trace = this.source.type === 'Helm' ? traceHelm(this.values()) : traceImages(this.source);
    this.reported = stringsAt(opened.application.manifest.object, 'status', 'summary', 'images');
    this.canRender = opened.type === 'Directory' || (opened.type !== 'Plugin' && renders.enabled);
  }

  values(): HelmValues {
    return (this.helm ??= new HelmValues(this.source));
  }

  /** Every image that it runs; undefined if that would take a render which cannot be made. */
  async running(): Promise<string[] | undefined> {
    const { type } = this.source;
    if (type !== 'Helm' && this.trace.doubts.length === 0) return this.trace.images.map(({ text }) => text);
    if (!this.canRender) return undefined;
    return (this.images ??=
      type === 'Helm'
        ? this.renders.helmImages(this.values(), this.trace, this.edited)
        : this.renders.images(this.source));
  }

  /** Its objects, from a render of its own. */
  objects(): Promise<Manifest[]> {
    return (this.manifests ??= this.canRender ? this.renders.objects(this.source) : Promise.resolve([]));
  }

  /** Whether the rule may put its image in a place that names another now. */
  mayReplace(rule: ApplicationRule): boolean {
    return rule.forceUpdate || this.reported.some((text) => isImageOf(rule, text));
  }

  /** The name of the Kustomize entry that gives an image this name. */
  renamedTo(name: string): string | undefined {
    const { applied } = entriesOfSource(this.source, readKustomization(this.source.tree, this.source.folder));
    return applied.find(({ newName }) => newName === name)?.name;
  }
}

/** Many plugins only wrap Helm or Kustomize. The write-back target says which file they read. */
function behindPlugin(source: OpenSource, target: WriteTarget | undefined): OpenSource {
  if (target?.kind === 'kustomization') {
    return { ...source, type: 'Kustomize', settings: new Settings([]) };
  }
  if (target?.kind !== 'helm-values') return source;
  const value = { helm: { valueFiles: [target.path], ignoreMissingValueFiles: true } };
  const settings = new Settings([{ holder: { kind: 'spec', value, locate: () => undefined }, path: [] }]);
  return { ...source, type: 'Helm', settings };
}
