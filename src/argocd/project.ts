import { normalizeRepositoryUrl, redactUrls } from '../git/url.js';
import type { KubeObject } from '../kube/objects.js';
import { compileRegexp } from '../patterns/regexp.js';
import { listAt, stringMapAt, stringsAt } from '../system/shape.js';
import type { Application } from './application.js';
import { matchesGlob } from './globs.js';

export const IN_CLUSTER = { server: 'https://kubernetes.default.svc', name: 'in-cluster' };

/** What AppProjects allow, as Argo CD decides it. Each method gives the reason for a refusal, or undefined. */
export class Projects {
  /** @param complete whether these are all of them, as in a cluster. A folder may leave its projects out. */
  constructor(
    private readonly objects: readonly KubeObject[],
    private readonly complete: boolean,
  ) {}

  /** Whether the project takes the Application: its namespace, its sources and its destination. */
  refusal(application: Application, cluster = clusterOf(application)): string | undefined {
    const ofSources = application.sources.map(({ repoURL }) => this.repositoryRefusal(application, repoURL));
    return (
      ofSources.find(Boolean) ??
      (application.instanceName === application.name
        ? undefined
        : this.namespaceRefusal(application, application.namespace)) ??
      this.judge(application, (project) => {
        const namespace = application.destination.namespace ?? '';
        if (allowsDestination(project, cluster, namespace) !== false) return undefined;
        return `the destination ${cluster.server ?? cluster.name ?? '(none)'}, namespace ${namespace || '(none)'}`;
      })
    );
  }

  /** Whether the project's `sourceRepos` allow a repository, such as one that an update would write to. */
  repositoryRefusal(application: Pick<Application, 'project'>, url: string): string | undefined {
    return this.judge(application, (project) =>
      allowsRepository(project, url) ? undefined : `the repository ${redactUrls(url)}`,
    );
  }

  /** Whether the project's `sourceNamespaces` take a namespace other than Argo CD's own. */
  namespaceRefusal(application: Pick<Application, 'project'>, namespace: string): string | undefined {
    return this.judge(application, (project) =>
      allowsNamespace(project, namespace) ? undefined : `Applications in namespace ${namespace}`,
    );
  }

  private judge(
    { project: name }: Pick<Application, 'project'>,
    refused: (project: KubeObject) => string | undefined,
  ): string | undefined {
    const projects = this.objects.filter(({ metadata }) => metadata.name === name);
    // Argo CD makes the default project, allowing everything, if it is missing.
    if (projects.length === 0)
      return this.complete && name !== 'default' ? `the AppProject ${name} does not exist` : undefined;
    const what = projects.map(refused).find(Boolean);
    return what && `the AppProject ${name} does not allow ${what}`;
  }
}

interface Cluster {
  server?: string;
  name?: string;
}

function clusterOf({ destination: { server, name } }: Application): Cluster {
  return server === IN_CLUSTER.server || name === IN_CLUSTER.name ? IN_CLUSTER : { server, name };
}

function isDenial(pattern: string): boolean {
  return pattern.startsWith('!');
}

function passes(pattern: string, text: string, dialect: 'flat' | 'url' = 'flat'): boolean {
  return isDenial(pattern)
    ? !matchesGlob(pattern.slice(1), text, dialect)
    : pattern === '*' || matchesGlob(pattern, text, dialect);
}

function allowsRepository(project: KubeObject, url: string): boolean {
  // git and servers resolve these, so such a URL could pass a pattern and name another repository.
  const isDisguised = /\/\.\.?(?:\/|$)|%2[ef]/i.test(url);
  const patterns = stringsAt(project, 'spec', 'sourceRepos').map((pattern) =>
    isDenial(pattern) ? `!${normalizeRepositoryUrl(pattern.slice(1))}` : normalizeRepositoryUrl(pattern),
  );
  if (isDisguised) return patterns.includes('*') && !patterns.some(isDenial);
  const passed = (pattern: string): boolean => passes(pattern, normalizeRepositoryUrl(url), 'url');
  return patterns.some(passed) && patterns.filter(isDenial).every(passed);
}

function allowsNamespace(project: KubeObject, namespace: string): boolean {
  return stringsAt(project, 'spec', 'sourceNamespaces').some((pattern) => {
    if (!/^\/.*\/$/.test(pattern)) return matchesGlob(pattern, namespace, 'flat');
    const regexp = compileRegexp(pattern.slice(1, -1));
    return !('fault' in regexp) && regexp.test(namespace);
  });
}

/** Undefined if a rule names clusters by name and only the server is known, or the other way round. */
function allowsDestination(project: KubeObject, cluster: Cluster, namespace: string): boolean | undefined {
  let allowed: boolean | undefined = false;
  for (const entry of listAt(project, 'spec', 'destinations')) {
    const { name = '', server = '', namespace: namespaces = '' } = stringMapAt(entry);
    const byName = cluster.name !== undefined && passes(name, cluster.name);
    const byServer = cluster.server !== undefined && passes(server, cluster.server);
    const inNamespace = passes(namespaces, namespace);
    if ((byName || byServer) && inNamespace) allowed = true;
    else if ((name && cluster.name === undefined) || (server && cluster.server === undefined)) {
      if (inNamespace && !allowed) allowed = undefined;
    } else if ((!byName && isDenial(name)) || (!byServer && isDenial(server) && inNamespace)) return false;
    else if (!inNamespace && isDenial(namespaces) && byServer) return false;
  }
  return allowed;
}
