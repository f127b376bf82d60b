import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../../../src/kube/client.js';
import { SILENT } from '../../../../src/system/log.js';
import { UpdateJob } from '../../../../src/update/controller/job.js';
import { sendJson, serve } from '../../../support/http.js';
import { managed } from '../../../support/update.js';
import { until } from '../../../support/wait.js';

const subject = { kind: 'Application', namespace: 'argocd', name: 'shop' };
const FINDING = { code: 'no-matching-tag', severity: 'error', message: 'None.', image: 'r.example/db', subject };

/** A job whose first pass patches the spec of its Application, and whose every pass finds an error. */
async function patchingJob(mode) {
  const shop = managed('shop', { 'image-list': 'r.example/api:1.x, r.example/db:9.x' }, {}, { namespace: 'argocd' });
  let watch;
  const { url } = await serve((request, response) => {
    const isForApplications = request.url.includes('/applications');
    if (!request.url.includes('watch='))
      return sendJson(response, { metadata: { resourceVersion: '1' }, items: isForApplications ? [shop] : [] });
    response.writeHead(200).flushHeaders();
    if (isForApplications) watch = response;
  });
  let passes = 0;
  const run = async () => {
    if (++passes === 1) {
      const spec = { ...shop.spec, project: 'patched' };
      const object = { ...shop, metadata: { ...shop.metadata, resourceVersion: '2' }, spec };
      (await until('it watches', () => watch)).write(`${JSON.stringify({ type: 'MODIFIED', object })}\n`);
      await until('the patch is seen', () => job.status().applications[0].project === 'patched');
    }
    return { findings: [FINDING], images: [], changes: [], writes: [] };
  };

  const stated = [];
  const findings = { state: (_, found) => stated.push(...found), keepOnly() {}, isSettled: () => true };
  const job = new UpdateJob(
    { log: SILENT, metrics: new Registry(), interval: 1, isPaused: () => false, seesPauseSwitch: () => true, findings },
    {
      shard: { argocdNamespace: 'argocd', namespaces: ['argocd'] },
      newUpdater: async () => ({ run }),
      concurrency: 1,
      ...mode,
    },
  );
  const [stop, client] = [new AbortController(), new KubeClient({ server: url, identity: async () => ({}) })];
  const running = job.run(client, stop.signal);
  onTestFinished(() => (stop.abort(), running.finally(() => client.close())));
  return { job, stated };
}

test('a single run keeps the errors of an Application whose spec it has patched', async () => {
  let found;
  await patchingJob({ whenDone: (findings) => (found ??= findings) });
  expect(await until('the run has ended', () => found)).toEqual([FINDING]);
});

test('so does a job that follows only hints', async () => {
  const { job, stated } = await patchingJob({ onlyHints: true });
  await until('it knows the Application', () => job.status().applications.length > 0);
  job.term.hint({ registry: 'r.example', path: 'db' });
  expect(await until('the error is told', () => stated[0])).toMatchObject(FINDING);
});
