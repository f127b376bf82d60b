import type { HelmValues } from '../../argocd/helm/values.js';
import type { Trace } from '../../argocd/layers.js';
import type { OpenSource } from '../../argocd/open-source.js';
import { type RenderOptions, renderSource } from '../../argocd/render.js';
import type { Manifest } from '../../manifests/manifest.js';
import { imageUses } from '../../workloads/images.js';
import { type Likeness, likenessOf, translate } from './likeness.js';

interface Model {
  likeness: Likeness;
  images: string[];
}

/** Runs Helm and Kustomize, and lets Helm sources that are alike share one run. It may be kept between cycles. */
export class Renders {
  private models = new Map<string, Promise<Model>>();
  private earlier = new Map<string, Promise<Model>>();
  private readonly unfinished = new Set<string>();

  constructor(
    readonly enabled = true,
    public options: RenderOptions = {},
  ) {}

  /** Starts a cycle, and forgets the renders that the last one did not use. */
  renew(): void {
    [this.earlier, this.models] = [this.models, new Map<string, Promise<Model>>()];
  }

  /** Renders that are under way may see files that are being written, so their results are not kept. */
  forgetUnfinished(): void {
    for (const key of this.unfinished) for (const models of [this.models, this.earlier]) models.delete(key);
  }

  objects(source: OpenSource): Promise<Manifest[]> {
    return renderSource(source, this.options);
  }

  async images(source: OpenSource): Promise<string[]> {
    return (await this.objects(source)).flatMap(({ object }) => imageUses(object).map(({ text }) => text));
  }

  async helmImages(values: HelmValues, trace: Trace, edited: readonly string[]): Promise<string[]> {
    if (trace.doubts.length > 0) return this.images(values.source);
    const likeness = likenessOf(values, trace, edited);
    const render = async (): Promise<Model> => ({ likeness, images: await this.images(values.source) });
    const shared = await this.model(likeness.key, render);
    const images = translate(shared.images, shared.likeness, likeness);
    return images ?? (await this.model(JSON.stringify([likeness.key, likeness.masked]), render)).images;
  }

  private async model(key: string, render: () => Promise<Model>): Promise<Model> {
    const known = this.models.get(key) ?? this.earlier.get(key);
    const model = known ?? render();
    this.models.set(key, model);
    if (!known) this.unfinished.add(key);
    try {
      return await model;
    } catch (error) {
      // One source's fault says nothing about another's values.
      this.models.delete(key);
      this.earlier.delete(key);
      if (known) return render();
      throw error;
    } finally {
      if (!known) this.unfinished.delete(key);
    }
  }
}
