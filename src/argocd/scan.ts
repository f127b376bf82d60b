import { posix } from 'node:path';
import type { Finding } from '../findings/types.js';
import { groupOf, hasKind } from '../kube/objects.js';
import { type Manifest, manifestsIn } from '../manifests/manifest.js';
import { InputError } from '../system/errors.js';
import { at, listAt, stringAt } from '../system/shape.js';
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
const WORTH_PARSING = /argoproj\.io\/(?:v1alpha1|image-list)|^["']?kind["']?\s*:\s*["']?App(?:lication|Project)/m;
const IS_OURS = /^App(?:lication|licationSet|Project)$/;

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

/** A document that was meant as an Application, and that nothing would take for one. */
function faultsOf(document: YamlDocument): Finding[] {
  const { value } = document;
  const [apiVersion = '', kind = ''] = [stringAt(value, 'apiVersion'), stringAt(value, 'kind')];
  const isArgo = groupOf({ apiVersion }) === 'argoproj.io';
  if (isArgo && IS_OURS.test(kind)) return [];
  const hasSource = Boolean(at(value, 'spec', 'source', 'repoURL') ?? at(value, 'spec', 'sources', 0, 'repoURL'));
  const isMangled = hasKind(value) ? hasSource && (isArgo || kind === 'Application') : isArgo || IS_OURS.test(kind);
  const reason = 'it looks like an Application, but needs "apiVersion: argoproj.io/v1alpha1" and "kind: Application"';
  return isMangled || (isArgo && kind !== '' && 'Application'.startsWith(kind))
    ? [invalidConfig(new InputError(reason, locate(document, ['kind'])))]
    : [];
}
