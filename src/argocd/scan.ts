import { posix } from 'node:path';
import type { Finding } from '../findings/types.js';
import { groupOf, hasKind } from '../kube/objects.js';
import { type Manifest, manifestsIn } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import { at, listAt, type Path, stringAt } from '../system/shape.js';
import { locate, type YamlDocument } from '../yaml/nodes.js';
import { parseYaml } from '../yaml/parse.js';
import { invalidConfig } from './errors.js';
import { kustomizationOf } from './open-source.js';
import type { SourceTree } from './source-tree.js';

export interface ScannedManifest extends Manifest {
  /** Set if the object is a whole document. */
  document?: YamlDocument;
}

const OUR_KIND = /^[ \t{-]*["']?kind["']?\s*:\s*["']?(?:Application|ApplicationSet|AppProject|ImageUpdater)\b/m;
// Not just any mention: Argo's CRDs are megabytes of YAML that name the group and the kinds.
const WORTH_PARSING =
  /argoproj\.io\/(?:v1alpha1|image-list)|^["']?kind["']?\s*:\s*["']?(?:App(?:lication|Project)|ImageUpdater)/m;
const ARGO = 'argoproj.io';
/** Each kind's group, and the fields that only its spec has. */
const KINDS: { kind: string; group: string; marks: Path[] }[] = [
  {
    kind: 'Application',
    group: ARGO,
    marks: [
      ['source', 'repoURL'],
      ['sources', 0, 'repoURL'],
    ],
  },
  { kind: 'ApplicationSet', group: ARGO, marks: [['template', 'spec', 'destination']] },
  { kind: 'AppProject', group: ARGO, marks: [['sourceRepos']] },
  { kind: 'ImageUpdater', group: `argocd-image-updater.${ARGO}`, marks: [['applicationRefs']] },
];

/** The objects of Argo's API groups. Files that cannot hold one are not parsed, so their faults do no harm. */
export function scanFolder(tree: SourceTree): { manifests: ScannedManifest[]; findings: Finding[] } {
  const manifests: ScannedManifest[] = [];
  const findings: Finding[] = [];
  for (const path of tree.walk('.', (folder) => posix.basename(folder) !== 'node_modules')) {
    if (!/\.(?:ya?ml|json)$/i.test(path) || tree.isLink(path)) continue;
    let text: string | undefined;
    try {
      text = tree.read(path)?.text ?? '';
      if (!WORTH_PARSING.test(text)) continue;
      if (isTemplate(tree, path) || isPatch(tree, path)) {
        if (looksLikeOurs(text)) findings.push(passedOver(tree.nameOf(path)));
        continue;
      }
      for (const document of parseYaml(text, tree.nameOf(path))) {
        findings.push(...faultsOf(document));
        const found = manifestsIn(document).filter(({ object }) => groupOf(object).endsWith('argoproj.io'));
        const isWhole = found.length === 1 && found[0]?.object.spec === at(document.value, 'spec');
        manifests.push(...found.map((manifest) => (isWhole ? { ...manifest, document } : manifest)));
      }
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // What cannot even be decoded may hold anything.
      if (text === undefined || looksLikeOurs(text)) findings.push(invalidConfig(error));
    }
  }
  return { manifests, findings };
}

function looksLikeOurs(text: string): boolean {
  if (text.includes('argocd-image-updater.argoproj.io/image-list')) return true;
  if (!text.includes('argoproj.io/v1alpha1')) return OUR_KIND.test(text) && text.includes('repoURL');
  return OUR_KIND.test(text) || text.includes('repoURL') || !/\bkind["']?\s*:/.test(text);
}

function ancestorsOf(path: string): string[] {
  return path === '.' ? [] : [posix.dirname(path), ...ancestorsOf(posix.dirname(path))];
}

function isTemplate(tree: SourceTree, path: string): boolean {
  return ancestorsOf(path).some(
    (folder) => posix.basename(folder) === 'templates' && tree.kind(posix.join(folder, '../Chart.yaml')) === 'file',
  );
}

function isPatch(tree: SourceTree, path: string): boolean {
  return ancestorsOf(path).some((folder) => {
    const kustomization = kustomizationOf(tree, folder);
    if (!kustomization || !tree.read(kustomization)?.text.includes(posix.basename(path))) return false;
    const fields = tree.documents(kustomization)[0]?.value;
    const named = [
      ...listAt(fields, 'patches').map((patch) => at(patch, 'path')),
      ...listAt(fields, 'patchesStrategicMerge'),
    ];
    return named.some((name) => typeof name === 'string' && posix.join(folder, name) === path);
  });
}

function passedOver(file: string): Finding {
  return {
    code: 'not-rendered',
    severity: 'info',
    message: 'Applications in Helm templates and Kustomize patches are not read from a folder.',
    fix: 'Read the live Applications with --cluster.',
    location: { file },
  };
}

/** A document that was meant as one of these kinds, and that nothing would take for one. */
function faultsOf(document: YamlDocument): Finding[] {
  const { value } = document;
  const [apiVersion = '', kind = ''] = [stringAt(value, 'apiVersion'), stringAt(value, 'kind')];
  const group = groupOf({ apiVersion });
  if (KINDS.some((known) => known.kind === kind && known.group === group)) return [];
  const [isArgo, named] = [group.endsWith(ARGO), KINDS.find((known) => known.kind === kind)];
  const shaped = KINDS.find(({ marks }) => marks.some((mark) => at(value, 'spec', ...mark)));
  const isMangled = hasKind(value) ? shaped && (isArgo || shaped === named) : isArgo || named;
  const isCutShort = group === ARGO && kind !== '' && 'Application'.startsWith(kind);
  if (!isMangled && !isCutShort) return [];
  const meant = shaped ?? named ?? { kind: 'Application', group: ARGO };
  const reason = `it looks like an ${meant.kind}, but needs "apiVersion: ${meant.group}/v1alpha1" and "kind: ${meant.kind}"`;
  return [invalidConfig(new InputError(reason, locate(document, ['kind'])))];
}
