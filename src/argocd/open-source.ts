import { posix } from 'node:path';
import type { Finding } from '../findings/types.js';
import { KUSTOMIZATION_NAMES } from '../render/kustomize.js';
import { InputError } from '../system/errors.js';
import { isFields } from '../system/shape.js';
import { listed } from '../system/words.js';
import { type Application, type ApplicationSource, rendersManifests } from './application.js';
import { type Chart, loadChart } from './helm/chart.js';
import type { Repositories } from './repositories.js';
import { Settings } from './settings.js';
import type { SourceTree } from './source-tree.js';
import { rootsIn, valueOf, whereIs, type Written } from './written.js';

const TYPES = ['Kustomize', 'Helm', 'Directory', 'Plugin'] as const;
export type SourceType = (typeof TYPES)[number];

/** One source of an Application, with its files at hand and its override files applied. */
export interface OpenSource {
  application: Application;
  source: ApplicationSource;
  type: SourceType;
  tree: SourceTree;
  /** The source's folder in the tree. */
  folder: string;
  /** The path of this Application's own override file, whether or not it exists. */
  overrideFile: string;
  settings: Settings;
  /** The trees of the Application's `ref` sources, by `$name`. */
  refs: ReadonlyMap<string, SourceTree>;
  /** Set for Helm. */
  chart?: Chart;
}

/**
 * Every source that renders manifests. It reads files and runs no renderer.
 * @throws InputError or UnavailableError
 */
export async function openSources(application: Application, repositories: Repositories): Promise<OpenSource[]> {
  const opened = await Promise.all(
    application.sources.map(async (source) => ({ source, tree: await repositories.open(source, application) })),
  );
  const refs = new Map(opened.flatMap(({ source, tree }) => (source.ref ? [[`$${source.ref}`, tree] as const] : [])));
  return Promise.all(
    opened
      .filter(({ source }) => rendersManifests(source))
      .map(async ({ source, tree }) => {
        const open = openSource(application, source, tree, refs);
        if (open.type !== 'Helm') return open;
        return {
          ...open,
          chart: await loadChart(tree, open.folder, (address) => repositories.open(address, application)),
        };
      }),
  );
}

function openSource(
  application: Application,
  source: ApplicationSource,
  tree: SourceTree,
  refs: OpenSource['refs'],
): OpenSource {
  const { manifest, document } = application;
  const spec: Written = {
    holder: { kind: 'spec', value: manifest.object, document, locate: (path) => manifest.locate(path) },
    path: source.specPath,
  };
  const folder = source.chart ? '.' : tree.real(source.path ?? '.');
  if (source.path?.startsWith('/') || tree.kind(folder) !== 'folder') {
    const fault = source.path?.startsWith('/')
      ? 'is absolute, which Argo CD refuses'
      : 'is not a folder of its repository';
    throw new InputError(`the path ${JSON.stringify(source.path)} ${fault}`, manifest.locate([...spec.path, 'path']));
  }
  const overrideFile = posix.join(folder, `.argocd-source-${application.instanceName}.yaml`);
  const overrides = [posix.join(folder, '.argocd-source.yaml'), overrideFile].flatMap((path) => overrideIn(tree, path));
  const settings = new Settings([spec, ...overrides]);
  const type = explicitType(settings) ?? detectedType(tree, folder);
  return { application, source, type, tree, folder, overrideFile, settings, refs };
}

function overrideIn(tree: SourceTree, path: string): Written[] {
  const [root] = rootsIn(tree, path, 'override');
  if (root && !isFields(valueOf(root))) throw new InputError('an override file must be a mapping', whereIs(root));
  return root ? [root] : [];
}

function explicitType(settings: Settings): SourceType | undefined {
  const blocks = TYPES.flatMap((type) => settings.all(type).map((block) => ({ type, block })));
  for (const { type, block } of blocks) {
    if (!isFields(valueOf(block))) throw new InputError(`${type.toLowerCase()} must be a mapping`, whereIs(block));
  }
  const types = [...new Set(blocks.map(({ type }) => type))];
  const blamed = blocks.find(({ block }) => block.holder.kind === 'override') ?? blocks[1];
  if (types.length > 1 && blamed) {
    throw new InputError(`the source has settings for ${listed(types)}; Argo CD takes only one`, whereIs(blamed.block));
  }
  return types[0];
}

function detectedType(tree: SourceTree, folder: string): SourceType {
  if (kustomizationOf(tree, folder)) return 'Kustomize';
  return tree.kind(posix.join(folder, 'Chart.yaml')) === 'file' ? 'Helm' : 'Directory';
}

/** The path of a folder's kustomization, if it has one. */
export function kustomizationOf(tree: SourceTree, folder: string): string | undefined {
  return KUSTOMIZATION_NAMES.map((name) => posix.join(folder, name)).find((path) => tree.kind(path) === 'file');
}

/** Fills in Argo CD's build environment. As in Argo CD, an unknown variable becomes empty and `$$` is `$`. */
export function substitute({ application, source, tree }: OpenSource, text: string): string {
  if (!text.includes('$')) return text;
  const revision = tree.options.revision ?? '';
  const variables = new Map([
    ['$', '$'],
    ['ARGOCD_APP_NAME', application.instanceName],
    ['ARGOCD_APP_NAMESPACE', application.destination.namespace ?? ''],
    ['ARGOCD_APP_PROJECT_NAME', application.project],
    ['ARGOCD_APP_REVISION', revision],
    ['ARGOCD_APP_REVISION_SHORT', revision.slice(0, 7)],
    ['ARGOCD_APP_REVISION_SHORT_8', revision.slice(0, 8)],
    ['ARGOCD_APP_SOURCE_REPO_URL', source.repoURL],
    ['ARGOCD_APP_SOURCE_PATH', source.path ?? ''],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', source.targetRevision],
  ]);
  return text.replace(
    /\$(?:\{([^}$]*)\}|([*#$@!?\d-]|\w+))/g,
    (_, braced?: string, bare?: string) => variables.get(braced ?? bare ?? '') ?? '',
  );
}

/**
 * An override file that Argo CD passes over because it lacks the namespace's prefix. Either the file is misnamed, or
 * Argo CD runs in the Application's namespace and Lockstep was not told.
 */
export function unreadOverride({ application, tree, folder, overrideFile }: OpenSource): Finding[] {
  const plain = posix.join(folder, `.argocd-source-${application.name}.yaml`);
  if (tree.kind(overrideFile) || !tree.kind(plain)) return [];
  return [
    {
      code: 'invalid-config',
      severity: 'warning',
      message: `This override file is not read: outside Argo CD's namespace, the name is ${posix.basename(overrideFile)}.`,
      fix: `If Argo CD runs in ${application.namespace}, add --argocd-namespace ${application.namespace}. If not, rename the file.`,
      subject: application.subject,
      location: { file: tree.nameOf(plain) },
    },
  ];
}
