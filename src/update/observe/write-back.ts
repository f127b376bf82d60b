// Which repository and branch an Application's write-back settings mean, and whether its project allows them.
import type { Application, ApplicationSource } from '../../argocd/application.js';
import type { Projects } from '../../argocd/project.js';
import type { Repositories } from '../../argocd/repositories.js';
import { sameRepository } from '../../git/url.js';
import type { WriteBack } from '../rules/types.js';
import { TargetFault } from '../targets/site.js';
import type { Access } from './access.js';
import type { View } from './origins.js';

/** @throws TargetFault */
export function requireAllowed(application: Application, { method, repository }: WriteBack, projects: Projects): void {
  const written = method === 'git' && repository ? projects.repositoryRefusal(application, repository) : undefined;
  const refusal = projects.refusal(application) ?? written;
  if (!refusal) return;
  const fix = 'Change the Application or its AppProject.';
  throw new TargetFault('invalid-config', `It is not updated, since ${refusal}.`, fix);
}

/** The URL, as the sources spell it, of the repository that git write-back is about. */
export function writtenRepository({ sources }: Application, { repository, target }: WriteBack): string | undefined {
  const inGit = sources.filter(isInGit);
  const named = inGit.find(({ repoURL }) => repository && sameRepository(repoURL, repository));
  const lender = target?.kind === 'helm-values' ? inGit.find(({ ref }) => ref) : undefined;
  return (named ?? lender ?? inGit[0])?.repoURL;
}

function isInGit({ chart, repoURL }: Pick<ApplicationSource, 'chart' | 'repoURL'>): boolean {
  return !chart && !repoURL.startsWith('oci://');
}

/** The Application's sources, with the one that is written read from where it is written. */
export async function repositoriesOf(
  application: Application,
  writeBack: WriteBack,
  { view, access, pushes }: { view: View; access: Access; pushes: boolean },
): Promise<Repositories> {
  const { method, repository, baseBranch, gitSecret } = writeBack;
  const written = method === 'git' ? writtenRepository(application, writeBack) : undefined;
  const login = written && gitSecret ? await access.git(gitSecret, application, repository ?? written) : undefined;
  return {
    async open(address, asker) {
      if (!written || !isInGit(address) || !sameRepository(address.repoURL, written)) {
        return view.treeOf(await view.origins.open(address, asker));
      }
      const target = { repoURL: repository ?? address.repoURL, targetRevision: baseBranch ?? address.targetRevision };
      const reach = { access: login, exactBranch: pushes && baseBranch !== undefined };
      return view.treeOf(await view.origins.open(target, asker, reach));
    },
  };
}
