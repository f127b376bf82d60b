export interface GitHubApp {
  kind: 'github-app';
  appId: string;
  /** Looked up from the repository when it is not given. */
  installationId?: string;
  privateKey: string;
  /** GitHub Enterprise's API, such as `https://github.example/api/v3`. */
  apiUrl?: string;
}

export type GitLogin =
  | { kind: 'password'; username: string; password: string; forceBasic?: boolean }
  | { kind: 'bearer'; token: string }
  | { kind: 'ssh'; privateKey: string }
  | GitHubApp
  | { kind: 'google'; serviceAccountKey: string };

/** How to reach one repository. With nothing set, it is reached anonymously. */
export interface GitAccess {
  login?: GitLogin;
  /** The text of a known_hosts file. */
  knownHosts?: string;
  /** PEM certificates to trust for the repository's host. */
  ca?: string;
  clientCertificate?: { cert: string; key: string };
  proxy?: string;
  noProxy?: string;
  /** Skips the check of the server's certificate or host key. */
  insecure?: boolean;
}
