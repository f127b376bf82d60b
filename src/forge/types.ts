import type { RepositoryUrl } from '../git/url.js';

export const FORGES = ['github', 'gitlab', 'gitea'] as const;
export type ForgeName = (typeof FORGES)[number];

export interface Proposal {
  /** The branch with the change, already pushed, and the branch that it is for. */
  head: string;
  base: string;
  title: string;
  body: string;
}

export interface PullRequest {
  number: number;
  url: string;
  title: string;
  body: string;
  labels: string[];
}

/** A request below the repository's address in the API. */
export type Call = (method: string, path: string, body?: unknown) => Promise<unknown>;

/** One forge's API. `find`, `open` and `edit` give the forge's own JSON, which `read` translates. */
export interface Forge {
  apiOf(repository: RepositoryUrl): string;
  pathOf(repository: RepositoryUrl, api: string): string;
  /** The body as the forge must be given it. */
  escape?(body: string): string;
  find(call: Call, proposal: Proposal, repository: RepositoryUrl): Promise<unknown>;
  open(call: Call, proposal: Proposal): Promise<unknown>;
  edit(call: Call, number: number, proposal: Proposal): Promise<unknown>;
  /** Gives the names of the labels that it has afterwards. */
  label(call: Call, number: number, labels: readonly string[]): Promise<string[]>;
  read(reply: unknown): Partial<PullRequest>;
}
