import { APP_PROJECTS, type Application } from '../argocd/application.js';
import { Projects } from '../argocd/project.js';
import type { Repositories } from '../argocd/repositories.js';
import type { KubeClient } from '../kube/client.js';
import { remember } from '../system/collections.js';
import { UnavailableError } from '../system/errors.js';

/** Keeps one request to what its AppProject allows. Nothing is fetched before the project has been read. */
export class Tenancy implements Repositories {
  private readonly projects = new Map<string, Promise<Projects>>();

  /** @param namespace where the Application or the ApplicationSet is */
  constructor(
    private readonly repositories: Repositories,
    private readonly client: KubeClient,
    private readonly namespace: string,
    private readonly argocdNamespace: string,
  ) {}

  /** @throws UnavailableError if Argo CD would not take the Application */
  async admit(application: Application): Promise<void> {
    const refusal = (await this.project(application.project)).refusal(application);
    if (refusal) throw new UnavailableError(refusal);
  }

  /** This also holds for a generator's repository and for a chart's dependencies. */
  async open(...[address, asker]: Parameters<Repositories['open']>): ReturnType<Repositories['open']> {
    const projects = await this.project(asker.project);
    const isOutside = this.namespace !== this.argocdNamespace;
    const refusal =
      (isOutside ? projects.namespaceRefusal(asker, this.namespace) : undefined) ??
      projects.repositoryRefusal(asker, address.repoURL);
    if (refusal) throw new UnavailableError(refusal);
    return this.repositories.open(address, asker);
  }

  private project(name: string): Promise<Projects> {
    return remember(this.projects, name, async () => {
      const project = await this.client.get(APP_PROJECTS, { namespace: this.argocdNamespace, name });
      // The default project that Argo CD makes for itself takes no other namespace.
      const isImplied = name === 'default' && this.namespace === this.argocdNamespace;
      if (!project && !isImplied) throw new UnavailableError(`the AppProject ${name} does not exist`);
      return new Projects(project ? [project] : [], true);
    });
  }
}
