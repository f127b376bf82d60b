import type { KeyPairFiles } from '../net/tls-server.js';

export interface OwnCertificate {
  /** The Secret that holds it, in the controller's namespace. */
  secret: string;
  /** The ValidatingWebhookConfiguration that gives its names, and gets its CA. */
  configuration: string;
  /** Milliseconds. */
  lifetime: number;
  clientCaFile?: string;
}

export interface Settings {
  listen: { host?: string; port: number };
  certificate: OwnCertificate | KeyPairFiles;
  argocdNamespace: string;
  warnOnly: boolean;
  /** Wildcards for more users who are never refused. */
  warnUsers: readonly string[];
  /** Wildcards for the registry hosts that may be asked. Any unless given. */
  registries?: readonly string[];
  /** Milliseconds. */
  timeout: number;
  concurrency: number;
}
