import { gitHubApiOf } from '../git/api.js';
import { at, listAt, numberAt, stringAt } from '../system/shape.js';
import type { Forge, Proposal } from './types.js';

export const github: Forge = {
  apiOf: gitHubApiOf,
  pathOf: ({ path }) => `/repos/${path.split('/').slice(-2).join('/')}`,
  async find(call, proposal, { path }) {
    const query = new URLSearchParams({
      state: 'open',
      head: `${path.split('/').at(-2)}:${proposal.head}`,
      base: proposal.base,
    });
    return listAt(await call('GET', `/pulls?${query.toString()}`)).find((pull) => proposes(pull, proposal));
  },
  open: (call, { head, base, title, body }) => call('POST', '/pulls', { head, base, title, body }),
  edit: (call, number, { title, body }) => call('PATCH', `/pulls/${number}`, { title, body }),
  label: async (call, number, labels) => namesIn(await call('POST', `/issues/${number}/labels`, { labels })),
  read: (reply) => ({
    number: numberAt(reply, 'number'),
    url: stringAt(reply, 'html_url'),
    title: stringAt(reply, 'title'),
    body: stringAt(reply, 'body'),
    labels: namesIn(at(reply, 'labels')),
  }),
};

/** Anyone can open a pull request from a fork's branch of the same name. */
export function proposes(pull: unknown, { head, base }: Proposal): boolean {
  const isOwn = at(pull, 'head', 'repo', 'id') === at(pull, 'base', 'repo', 'id');
  return isOwn && at(pull, 'head', 'ref') === head && at(pull, 'base', 'ref') === base;
}

function namesIn(labels: unknown): string[] {
  return listAt(labels).flatMap((label) => stringAt(label, 'name') ?? []);
}
