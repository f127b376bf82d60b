import { posix } from 'node:path';
import type { SourceTree } from '../../argocd/source-tree.js';
import { type ImageReference, spellReference, tryParseReference, withVersion } from '../../image/reference.js';
import type { KubeObject } from '../../kube/objects.js';
import { type Manifest, manifestsIn } from '../../manifests/manifest.js';
import { groupBy, remember } from '../../system/collections.js';
import { InputError } from '../../system/errors.js';
import type { Path } from '../../system/shape.js';
import { imageUses } from '../../workloads/images.js';
import type { ScalarNode, YamlDocument, YamlNode } from '../../yaml/nodes.js';
import type { Assignment } from '../plan/draft.js';
import type { FluxObjects } from '../rules/flux.js';
import { markerRules, mayHoldMarkers } from '../rules/markers.js';
import type { MarkedPlace, MarkerRule } from '../rules/types.js';
import { isImageOf, versionSuffix } from '../targets/site.js';
import { onOtherBranch } from './caveats.js';
import { about, findingFor, type Job, type Observation, type Slot } from './job.js';
import type { Origin, View } from './origins.js';
import type { Readers } from './readers.js';

/** The files beneath a folder that hold markers, and the Flux objects that it defines. */
export function scanForMarkers(tree: SourceTree, folder: string): { paths: string[]; fluxObjects: Manifest[] } {
  const [paths, fluxObjects]: [string[], Manifest[]] = [[], []];
  for (const path of tree.walk(folder, (inner) => posix.basename(inner) !== 'node_modules')) {
    if (!/\.ya?ml$|(?:^|\/)Kustomization$/i.test(path) || tree.isLink(path)) continue;
    try {
      const text = tree.read(path)?.text ?? '';
      if (mayHoldMarkers(text)) paths.push(path);
      if (text.includes('image.toolkit.fluxcd.io')) fluxObjects.push(...tree.documents(path).flatMap(manifestsIn));
    } catch (error) {
      // Discovery names a file that cannot be read, and a marker names a policy that is then missing.
      if (!(error instanceof InputError)) throw error;
    }
  }
  return { paths, fluxObjects };
}

interface Marked {
  document: YamlDocument;
  path: Path;
  place: MarkedPlace;
}

/** A file with Flux markers or `# lockstep:` comments. */
export class MarkerJob implements Job {
  private readonly earlier = new Map<string, Promise<Map<string, MarkerRule[]>>>();
  private readonly workloads = new WeakMap<YamlDocument, Map<string, KubeObject[]>>();

  constructor(
    /** Its path in the origin. */
    readonly name: string,
    private readonly origin: Origin,
    private readonly flux: FluxObjects,
    private readonly readers: Readers,
  ) {}

  async observe(view: View): Promise<Observation> {
    const tree = view.treeOf(this.origin);
    const file = tree.nameOf(this.name);
    const named = <Item extends { location?: { file: string } }>(item: Item): Item =>
      item.location?.file === this.name ? { ...item, location: { ...item.location, file } } : item;
    try {
      const { rules, findings } = await markerRules(tree.read(this.name)?.text ?? '', this.name, this.flux);
      const scalars = rules.length > 0 ? scalarsIn(tree.documents(this.name)) : undefined;
      const passed = new Map<string, number>();
      const slots = rules.map((rule) => {
        const marked = rule.places.flatMap((place) => {
          const found = scalars?.get(place.node.start);
          return found ? [{ ...found, place }] : [];
        });
        const rank = passed.get(likenessOf(rule)) ?? 0;
        passed.set(likenessOf(rule), rank + 1);
        return this.slotOf(named(rule), marked, tree, rank);
      });
      const hidden = await Promise.all(slots.map((slot) => this.readers.shadowsOf(slot, view)));
      return { slots, findings: [...findings.map(named), ...hidden.flat()] };
    } catch (error) {
      return { slots: [], findings: [findingFor(error, { location: { file } })] };
    }
  }

  /** `rank` tells it from the file's other rules for the same image. */
  private slotOf(rule: MarkerRule, marked: Marked[], tree: SourceTree, rank: number): Slot {
    const { current, automation } = rule;
    const versions = marked.toSorted((a, b) => Number(a.place.part === 'name') - Number(b.place.part === 'name'));
    const placeOf = ({ document }: Marked): Assignment['place'] => ({
      tree,
      path: this.name,
      offset: document.root.start,
    });
    const [first] = versions;
    const whole = versions.find(({ place }) => place.part === 'whole')?.place.node.text;
    return {
      job: this,
      rule,
      text: whole ?? ((current.tag ?? current.digest) ? spellReference(withVersion(rule.image, current)) : undefined),
      current,
      anchor: first && { place: placeOf(first), path: first.path },
      files: [{ tree, path: this.name }],
      route: { automation, pushBranch: automation?.pushBranch },
      caveats: onOtherBranch(this.origin, automation?.baseBranch, 'ImageUpdateAutomation').map((caveat) => ({
        ...about(rule),
        ...caveat,
      })),
      assign: (next) =>
        versions.map((one) => ({
          place: placeOf(one),
          edits: () => [{ path: one.path, value: valueFor(one.place, next) }],
        })),
      versionWith: async (_, text) => (await this.rulesIn(text)).get(likenessOf(rule))?.[rank]?.current,
      workloads: () => Promise.resolve(first ? this.workloadsIn(first.document, rule) : []),
    };
  }

  private workloadsIn(document: YamlDocument, rule: MarkerRule): KubeObject[] {
    const byImage = this.workloads.get(document) ?? new Map<string, KubeObject[]>();
    this.workloads.set(document, byImage);
    return remember(byImage, rule.image.name, () =>
      manifestsIn(document)
        .map(({ object }) => object)
        .filter((object) => imageUses(object).some(({ text }) => isImageOf(rule, text))),
    );
  }

  /** The rules that the file would have with this text, by their likeness. */
  private rulesIn(text: string): Promise<Map<string, MarkerRule[]>> {
    return remember(this.earlier, text, async () =>
      groupBy((await markerRules(text, this.name, this.flux)).rules, likenessOf),
    );
  }
}

function likenessOf({ image, alias, subject }: MarkerRule): string {
  return JSON.stringify([image.path, alias, subject?.name]);
}

function valueFor({ part, node }: MarkedPlace, next: ImageReference): string {
  const written = isImageOf({ image: next }, node.text) ? tryParseReference(node.text)?.name : undefined;
  switch (part) {
    case 'whole':
      return (written ?? next.name) + versionSuffix(next);
    case 'name':
      return written ?? next.name;
    case 'version':
      return versionSuffix(next).slice(1);
    case 'tag':
      return next.tag ?? '';
    case 'digest':
      return next.digest ?? '';
  }
}

/** The document and path of each scalar, by its offset. */
function scalarsIn(documents: readonly YamlDocument[]): Map<ScalarNode['start'], Omit<Marked, 'place'>> {
  const scalars = new Map<number, Omit<Marked, 'place'>>();
  const visit = (node: YamlNode, document: YamlDocument, path: Path): void => {
    if (node.kind === 'scalar') scalars.set(node.start, { document, path });
    if (node.kind === 'sequence') node.items.forEach((item, index) => visit(item, document, [...path, index]));
    if (node.kind === 'mapping')
      for (const entry of node.entries) visit(entry.node, document, [...path, entry.key.text]);
  };
  for (const document of documents) visit(document.root, document, []);
  return scalars;
}
