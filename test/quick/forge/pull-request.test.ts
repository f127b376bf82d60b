import { expect, test } from 'vitest';
import { ensurePullRequest } from '../../../src/forge/pull-request.js';
import { forgeTokenFrom } from '../../../src/forge/token.js';
import { gitHubApiOf } from '../../../src/git/api.js';
import { parseRepositoryUrl } from '../../../src/git/url.js';
import { InputError, UnavailableError } from '../../../src/system/errors.js';
import { sendJson, serve } from '../../support/http.js';

// Stand-ins that follow GitHub's OpenAPI description and GitLab's API manual. Each starts with a fork's request from a
// branch of the same name.
const STAND_INS = {
  github() {
    const side = (ref, id = 1) => ({ ref, repo: { id } });
    const pulls = [
      { number: 1, html_url: 'https://forge.example/1', head: side('updates', 2), base: side('main'), labels: [] },
    ];
    const routes = {
      'GET /pulls': (_body, query) =>
        pulls
          .filter(({ state = 'open' }) => [state, 'all'].includes(query.state ?? 'open'))
          .filter(({ head, base }) => query.head === `team:${head.ref}` && query.base === base.ref),
      'POST /pulls': ({ head, base, ...text }) =>
        (pulls[1] = {
          ...text,
          number: 2,
          html_url: 'https://forge.example/2',
          head: side(head),
          base: side(base),
          labels: [],
        }),
      'PATCH /pulls/2': (body) => Object.assign(pulls[1], body),
      'POST /issues/2/labels': ({ labels }) =>
        (pulls[1].labels = [...pulls[1].labels, ...labels.map((name) => ({ name }))]),
    };
    const own = () => pulls[1] && [pulls[1].title, pulls[1].body, pulls[1].labels.map(({ name }) => name)];
    return { root: '/api/v3/repos/team/config', routes, own, close: () => (pulls[1].state = 'closed') };
  },
  gitlab() {
    const branches = { source_branch: 'updates', target_branch: 'main', target_project_id: 1, labels: [] };
    const requests = [{ ...branches, iid: 1, web_url: 'https://forge.example/1', source_project_id: 2 }];
    const routes = {
      'GET /merge_requests': (_body, query) =>
        requests
          .filter(({ state = 'opened' }) => [state, 'all'].includes(query.state ?? 'all'))
          .filter((request) => ['source_branch', 'target_branch'].every((key) => request[key] === query[key])),
      'POST /merge_requests': (body) =>
        (requests[1] = {
          ...body,
          iid: 2,
          web_url: 'https://forge.example/2',
          source_project_id: 1,
          target_project_id: 1,
          labels: [],
        }),
      'PUT /merge_requests/2': ({ add_labels, ...text }) =>
        Object.assign(requests[1], text, { labels: [...requests[1].labels, ...(add_labels?.split(',') ?? [])] }),
    };
    const own = () => requests[1] && [requests[1].title, requests[1].description, requests[1].labels];
    return { root: '/api/v4/projects/team%2Fconfig', routes, own, close: () => (requests[1].state = 'merged') };
  },
};

async function standIn(forge) {
  const api = STAND_INS[forge]();
  const server = await serve((request, response) => {
    if (request.headers.authorization !== 'Bearer token')
      return sendJson(response, { message: `Bad ${request.headers.authorization}` }, 401);
    const url = new URL(request.url, 'http://forge.example');
    const route = api.routes[`${request.method} ${url.pathname.replace(api.root, '')}`];
    if (!route) return sendJson(response, { message: 'Not Found' }, 404);
    const reply = route(JSON.parse(request.body.toString() || '{}'), Object.fromEntries(url.searchParams));
    if (api.losesReplies && request.method === 'POST') return response.destroy();
    sendJson(response, reply, request.method === 'POST' && !Array.isArray(reply) ? 201 : 200);
  });
  const proposal = {
    forge,
    repository: `${server.url}/team/config.git`,
    token: 'token',
    head: 'updates',
    base: 'main',
  };
  api.ensure = (options) => ensurePullRequest({ ...proposal, title: 'One', body: 'First', ...options });
  return Object.assign(api, { server });
}

test.each(['github', 'gitlab'])(
  "on %s a request is opened once and refreshed, and a fork's is left alone",
  async (forge) => {
    const { ensure, own, close, server } = await standIn(forge);
    expect(await ensure({ labels: ['a'] })).toEqual({
      action: 'opened',
      number: 2,
      url: 'https://forge.example/2',
      missingLabels: [],
    });
    const { length } = server.requests;
    expect((await ensure({ labels: ['a'] })).action).toBe('unchanged');
    expect(server.requests.slice(length).map(({ method }) => method)).toEqual(['GET']);
    expect((await ensure({ title: 'Two\nlines', body: 'Second\r\n', labels: ['a', 'b'] })).action).toBe('refreshed');
    expect(own()).toEqual(['Two lines', 'Second', ['a', 'b']]);
    close();
    expect((await ensure()).action).toBe('opened');
  },
);

test("the path that GitLab is served under is no part of the project's name", async () => {
  const api = await standIn('gitlab');
  const url = `${api.server.url}/gitlab`;
  api.root = `/gitlab${api.root}`;
  expect((await api.ensure({ repository: `${url}/team/config.git`, apiUrl: `${url}/api/v4` })).action).toBe('opened');
});

test('a line of the body cannot become a GitLab command, and a long body is cut', async () => {
  const { ensure, own } = await standIn('gitlab');
  await ensure({ body: `Label:\n/merge\n${'x'.repeat(100_000)}` });
  expect(own()[1]).toBe(`Label:\n\\/merge\n`.padEnd(59_999, 'x') + '…');
});

test('a request whose reply was lost is found, not opened twice', async () => {
  const api = await standIn('github');
  api.losesReplies = true;
  expect((await api.ensure()).number).toBe(2);
  expect(api.server.requests.map(({ method }) => method)).toEqual(['GET', 'POST', 'GET']);
});

test('a refusal names its cause, and never the token', async () => {
  const { ensure } = await standIn('github');
  await expect(ensure({ token: 'expired' })).rejects.toThrow(InputError);
  await expect(ensure({ token: 'expired' })).rejects.toThrow('answered 401: Bad Bearer ***');
  await expect(ensure({ token: undefined })).rejects.toThrow('needs a token');
  await expect(ensure({ forge: undefined })).rejects.toThrow('say whether 127.0.0.1 is github, gitlab or gitea');
});

test.each([
  ['a failure', (response) => sendJson(response, {}, 502)],
  ['a rate limit', (response) => sendJson(response, {}, 403, { 'x-ratelimit-remaining': '0' })],
  ['a sign-in page', (response) => response.end('<html>')],
  ['a reply without a number', (response) => sendJson(response, {})],
])('%s is unknown, not success', async (_name, answer) => {
  const { ensure } = await standIn('github');
  const broken = await serve((_request, response) => answer(response));
  await expect(ensure({ repository: `${broken.url}/team/config` })).rejects.toThrow(UnavailableError);
});

test("the token goes only to the repository's host", async () => {
  const { ensure, server } = await standIn('github');
  await expect(ensure({ apiUrl: server.url.replace('127.0.0.1', 'localhost') })).rejects.toThrow(
    'must be on 127.0.0.1',
  );
  const moved = await serve((request, response) =>
    response.writeHead(307, { location: server.url + request.url }).end(),
  );
  await expect(ensure({ repository: `${moved.url}/team/config` })).rejects.toThrow('answered 401');
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test.each([
  ['https://github.com/a/b', 'https://api.github.com'],
  ['ssh://git@ssh.github.com:443/a/b', 'https://api.github.com'],
  ['https://corp.ghe.com/a/b', 'https://api.corp.ghe.com'],
  ['ssh://git@github.com.example:2222/a/b', 'https://github.com.example/api/v3'],
])("GitHub's API for %s is %s", (url, api) => {
  expect(gitHubApiOf(parseRepositoryUrl(url))).toBe(api);
});

test('a token in the environment is for one host', () => {
  const env = {
    GITHUB_TOKEN: 'hub',
    GITLAB_TOKEN: 'lab',
    CI_SERVER_URL: 'https://lab.example',
    LOCKSTEP_FORGE_TOKEN: 'own',
  };
  const tokenFor = (host, own, more) => forgeTokenFrom({ ...env, ...more }, `https://${host}/a/b`, own);
  expect(['github.com', 'lab.example', 'gitlab.com', 'git.example'].map((host) => tokenFor(host))).toEqual([
    'hub',
    'lab',
    undefined,
    undefined,
  ]);
  expect(tokenFor('git.example', 'git@git.example:c/d')).toBe('own');
  expect(tokenFor('git.example', undefined, { LOCKSTEP_FORGE_HOST: 'git.example' })).toBe('own');
});
