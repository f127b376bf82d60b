import { split } from '../argocd/kustomize/entries.js';
import type { TracedImage } from '../argocd/layers.js';
import { normalText } from '../argocd/observe.js';
import type { OpenSource } from '../argocd/open-source.js';
import { type RenderOptions, renderSource } from '../argocd/render.js';
import { traceImages } from '../argocd/trace.js';
import type { Finding } from '../findings/types.js';
import { InvalidReferenceError, parseReference } from '../image/reference.js';
import { remember } from '../system/collections.js';
import { InputError, UnavailableError } from '../system/errors.js';
import { imageUses } from '../workloads/images.js';
import type { Edit, Typed } from './edit.js';
import { hiddenOf } from './hidden.js';
import type { Images } from './images.js';
import { notChecked, refuses, type Verdict } from './verdict.js';

/** Judges the edit of one source. It answers from the spec alone at first, and better once the files are at hand. */
export class SourceReview {
  private readonly renders = new Map<OpenSource, ReturnType<typeof renderSource>>();
  private hasFiles = false;

  constructor(
    private readonly edit: Edit,
    private readonly images: Images,
    private readonly verdict: Verdict,
    private readonly render: RenderOptions,
  ) {}

  async run(opening: Promise<OpenSource[]>): Promise<void> {
    const explained = (error: unknown): void => {
      if (!(error instanceof InputError || error instanceof UnavailableError)) throw error;
      this.verdict.add([notChecked('The edit was not checked against its repository', error)]);
    };
    await Promise.all([
      opening.then((sources) => this.fromFiles(sources)).catch(explained),
      ...this.edit.kustomizeImages().map((typed) => this.settle(this.ask(typed))),
      this.fromSpec().catch(explained),
    ]);
  }

  private async fromSpec(): Promise<void> {
    const provisional: Finding[] = [];
    const judge = async (typed: Typed): Promise<void> => {
      const findings = await this.ask(typed);
      const { name, tag, digest } = split(typed.text);
      // Many templates put a v before the tag.
      const mayBeRespelled =
        findings.some(refuses) && !digest && (await this.ask({ ...typed, text: `${name}:v${tag}` })).length === 0;
      provisional.push(...(mayBeRespelled ? findings.map(asWarning) : findings));
      if (!this.hasFiles) this.verdict.set(this, provisional);
    };
    await Promise.all(this.edit.inlineHelmImages().map(judge));
  }

  private async fromFiles(sources: readonly OpenSource[]): Promise<void> {
    const source = sources.find((open) => open.source === this.edit.source);
    if (!source) return;
    const { images } = traceImages(source);
    const hidden = hiddenOf(this.edit, source, images);
    this.hasFiles = true;
    this.verdict.set(this, []);
    this.verdict.add(hidden.warnings);
    await Promise.all([...images, ...hidden.images].map((image) => this.settle(this.judgeTraced(image))));
  }

  private async judgeTraced(image: TracedImage): Promise<Finding[]> {
    const typed = this.edit.typed(image);
    if (!typed) return [];
    const findings = await this.ask(typed);
    return image.valuePaths && findings.some(refuses) ? this.confirm(image, typed, findings) : findings;
  }

  /** Values only suggest an image. Before one is refused, the chart is asked what it makes of them. */
  private async confirm(image: TracedImage, typed: Typed, refusal: Finding[]): Promise<Finding[]> {
    const rendered = await this.rendered(image.source);
    if (rendered.length === 0) return this.edit.isNew(image.winner, image) ? refusal : refusal.map(asWarning);
    if (rendered.some(({ text }) => normalText(text) === normalText(image.text))) return refusal;
    const { name, tag } = split(image.text);
    const respelled = rendered.filter(({ text }) => {
      const other = split(text);
      return `/${other.name}`.endsWith(`/${name}`) && other.tag.includes(tag);
    });
    if (respelled.length > 0)
      return (await Promise.all(respelled.map(({ text }) => this.ask({ ...typed, text })))).flat();
    return refusal.map((finding) =>
      asWarning({ ...finding, message: `${finding.message} The chart does not use it now.` }),
    );
  }

  /** None if the chart cannot be rendered here. */
  private async rendered(source: OpenSource): Promise<{ text: string }[]> {
    try {
      const manifests = await remember(this.renders, source, () => renderSource(source, this.render));
      return manifests.flatMap(({ object }) => imageUses(object));
    } catch (error) {
      if (error instanceof InputError || error instanceof UnavailableError) return [];
      throw error;
    }
  }

  private async ask({ text, knownRepository }: Typed): Promise<Finding[]> {
    try {
      const finding = await this.images.judge(parseReference(text), { knownRepository });
      return finding ? [finding] : [];
    } catch (error) {
      if (!(error instanceof InvalidReferenceError)) throw error;
      return [{ code: 'invalid-reference', severity: 'warning', message: `${error.message}.` }];
    }
  }

  private async settle(judging: Promise<Finding[]>): Promise<void> {
    const findings = await judging;
    this.verdict.add(findings);
    if (findings.some(refuses)) this.verdict.onRefusal();
  }
}

function asWarning(finding: Finding): Finding {
  return { ...finding, severity: 'warning' };
}
