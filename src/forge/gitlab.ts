import { webOriginOf } from '../git/api.js';
import { at, listAt, numberAt, stringAt, stringsAt } from '../system/shape.js';
import type { Forge } from './types.js';

export const gitlab: Forge = {
  apiOf: (repository) => `${webOriginOf(repository)}/api/v4`,
  pathOf({ path }, api) {
    // GitLab may be served under a path, which is then no part of a project's name.
    const root = new URL(api).pathname.slice(1).replace(/api\/v4$/, '');
    return `/projects/${encodeURIComponent(path.startsWith(root) ? path.slice(root.length) : path)}`;
  },
  // GitLab runs a line such as `/merge` as a command, and a body can quote an image's labels.
  escape: (body) => body.replace(/^([ \t]*)\//gm, '$1\\/'),
  async find(call, { head, base }) {
    const query = new URLSearchParams({ state: 'opened', source_branch: head, target_branch: base, per_page: '100' });
    const requests = listAt(await call('GET', `/merge_requests?${query.toString()}`));
    return requests.find((request) => at(request, 'source_project_id') === at(request, 'target_project_id'));
  },
  open: (call, { head, base, title, body }) =>
    call('POST', '/merge_requests', { source_branch: head, target_branch: base, title, description: body }),
  edit: (call, number, { title, body }) => call('PUT', `/merge_requests/${number}`, { title, description: body }),
  label: async (call, number, labels) =>
    stringsAt(await call('PUT', `/merge_requests/${number}`, { add_labels: labels.join(',') }), 'labels'),
  read: (reply) => ({
    number: numberAt(reply, 'iid'),
    url: stringAt(reply, 'web_url'),
    title: stringAt(reply, 'title'),
    body: stringAt(reply, 'description'),
    labels: stringsAt(reply, 'labels'),
  }),
};
