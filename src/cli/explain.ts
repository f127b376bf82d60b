import { type Command, Option } from 'commander';
import { discoverInCluster, discoverInFolder } from '../argocd/discover.js';
import { connect } from '../kube/client.js';
import { counted } from '../system/words.js';
import { explain } from '../update/explain/explain.js';
import { explanationMarkdown, explanationText } from '../update/explain/format.js';
import {
  type ApplicationFlags,
  renderOptionsFrom,
  repositoriesFrom,
  withApplicationFlags,
} from './application-flags.js';
import { type ClusterFlags, type OutputFlags, withClusterFlags, withOutputFlags } from './options.js';
import { finish } from './output.js';

interface Flags extends ApplicationFlags, ClusterFlags, OutputFlags {
  cluster?: boolean;
  offline?: boolean;
  cacheDir?: string;
}

export function define(command: Command): void {
  command
    .argument('<application>', 'its NAME, or NAMESPACE/NAME')
    .argument(
      '[folder]',
      'where the Application is written (default: .); with --cluster, a checkout to read its sources from',
    )
    .option('--cluster', 'read the live Application')
    .option('--offline', 'fetch no repository or chart')
    .addOption(new Option('--cache-dir <folder>', 'keep clones here between runs').env('LOCKSTEP_CACHE_DIR'));
  withOutputFlags(withClusterFlags(withApplicationFlags(command))).action(run);
}

async function run(name: string, given: string | undefined, flags: Flags): Promise<void> {
  const { argocdNamespace, offline } = flags;
  const cluster = flags.cluster ? await connect(flags) : undefined;
  const folder = given ?? '.';
  const repositories = await repositoriesFrom(flags, {
    cluster,
    offline,
    cache: flags.cacheDir || undefined,
    folders: cluster && !given ? [] : [folder],
  });
  try {
    const namespaces = name.includes('/') ? name.split('/', 1) : undefined;
    const discovery = await (cluster
      ? discoverInCluster(cluster, { argocdNamespace, namespaces })
      : discoverInFolder(folder, { argocdNamespace, repositories }));
    const report = await explain(name, discovery, repositories, {
      ...(await renderOptionsFrom(flags, cluster)),
      offline,
    });
    const { applications } = report;
    await finish(report, flags, {
      text: (paint) => applications.map((one) => explanationText(one, paint)).join('\n\n'),
      markdown: () => applications.map(explanationMarkdown).join('\n\n'),
      scope: counted(applications.flatMap(({ sources }) => sources.flatMap(({ images }) => images)).length, 'image'),
    });
  } finally {
    cluster?.close();
    await repositories.close();
  }
}
