import { parseRepositoryUrl } from '../git/url.js';

/**
 * The token that the environment holds for a repository's forge. Each variable is for one host; `LOCKSTEP_FORGE_TOKEN`
 * is for `LOCKSTEP_FORGE_HOST`, or else for `ownRemote`, the remote of the user's own checkout.
 */
export function forgeTokenFrom(env: NodeJS.ProcessEnv, repository: string, ownRemote?: string): string | undefined {
  const { hostname } = parseRepositoryUrl(repository, { allowLocal: true });
  const own = ownRemote && parseRepositoryUrl(ownRemote, { allowLocal: true }).hostname;
  const candidates = [
    [env.LOCKSTEP_FORGE_TOKEN, env.LOCKSTEP_FORGE_HOST || own],
    [env.GH_TOKEN || env.GITHUB_TOKEN, env.GITHUB_SERVER_URL || 'github.com'],
    [env.GITLAB_TOKEN, env.CI_SERVER_URL || env.GITLAB_HOST || 'gitlab.com'],
  ];
  return candidates.find(([token, host]) => token && host && hostnameOf(host) === hostname)?.[0]?.trim();
}

function hostnameOf(host: string): string | undefined {
  const url = host.includes('://') ? host : `https://${host}`;
  return URL.canParse(url) ? new URL(url).hostname : undefined;
}
