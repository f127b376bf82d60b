// The admission job in this process, called over HTTPS as the API server calls it.
import { randomUUID } from 'node:crypto';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Registry } from 'prom-client';
import { onTestFinished } from 'vitest';
import { AdmissionJob } from '../../src/admission/job.js';
import { createLog } from '../../src/system/log.js';
import { repositoriesOf } from './applications.js';
import { scratch } from './files.js';
import { registryClient } from './registry-client.js';
import { newAuthority } from './tls.js';
import { until } from './wait.js';

export const authority = await newAuthority();
const pair = await authority.issue('127.0.0.1');

/** `files` are those of REPO; `objects` are the cluster's. `beforeOpen` can hold up a fetch. Other options are settings. */
export async function startWebhook({
  files = {},
  others,
  objects = [],
  beforeOpen,
  dryRun: observing = false,
  ...settings
} = {}) {
  const folder = scratch({ 'tls.crt': pair.cert, 'tls.key': pair.key });
  const webhook = { folder, events: [], opened: [], read: [], stores: 0, logs: [], metrics: new Registry() };
  const client = {
    async get({ kind }, { namespace, name }) {
      webhook.read.push(`${kind} ${namespace}/${name}`);
      return objects.find(
        (one) => one.kind === kind && one.metadata.namespace === namespace && one.metadata.name === name,
      );
    },
    create: async (_kind, _address, event) => webhook.events.push(event),
  };
  const repositories = repositoriesOf(files, others);
  const open = async (address) => {
    webhook.opened.push(address.repoURL);
    await beforeOpen?.();
    return repositories.open(address);
  };
  const newStore = async () => (webhook.stores++, { open, close: async () => undefined });
  const log = createLog({ format: 'json', write: (line) => webhook.logs.push(JSON.parse(line)) });
  const { clientCaFile, ...rest } = settings;
  const job = new AdmissionJob(
    { log, metrics: webhook.metrics, namespace: 'lockstep', dryRun: observing },
    {
      listen: { host: '127.0.0.1', port: 0 },
      certificate: { certFile: join(folder, 'tls.crt'), keyFile: join(folder, 'tls.key'), clientCaFile },
      argocdNamespace: 'argocd',
      warnOnly: false,
      warnUsers: [],
      registries: ['127.0.0.1:*'],
      timeout: 400_000,
      concurrency: 32,
      ...rest,
    },
    () => ({ registry: registryClient(), newStore, render: {} }),
  );
  const stop = new AbortController();
  const served = job.serve(client, stop.signal);
  onTestFinished(() => (stop.abort(), served));
  await until('it serves', () => job.whyNotServing() === undefined);
  const { listen } = webhook.logs.find((entry) => entry.listen);

  const send = (body, { path = '/validate', ...options } = {}) =>
    new Promise((resolve, reject) => {
      const request = https.request(`https://${listen}${path}`, {
        method: 'POST',
        ca: authority.pem,
        agent: false,
        ...options,
      });
      request.on('response', async (reply) =>
        resolve({ status: reply.statusCode, body: await text(reply).catch(() => '') }),
      );
      request.on('error', reject).end(body);
    });
  return Object.assign(webhook, {
    send,
    stop: () => stop.abort(),
    /** `allowed`, the refusal's `message`, and `warnings`. */
    async review(object, oldObject = null, { user = 'ada', dryRun = false, subResource, ...options } = {}) {
      const uid = randomUUID();
      const request = {
        uid,
        namespace: object?.metadata.namespace,
        userInfo: { username: user },
        object,
        oldObject,
        dryRun,
        subResource,
      };
      const { body } = await send(
        JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }),
        options,
      );
      const { response } = JSON.parse(body);
      if (response.uid !== uid) throw new Error('the answer is to another request');
      return { allowed: response.allowed, message: response.status?.message, warnings: response.warnings ?? [] };
    },
  });
}

export const PASSES = { allowed: true, message: undefined, warnings: [] };
