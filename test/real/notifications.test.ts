import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Controller } from '../../src/controller/controller.js';
import { CONFIG_MAPS } from '../../src/kube/resources.js';
import { createLog } from '../../src/system/log.js';
import { admin } from '../support/cluster.js';
import { AUTO, reader, scene } from '../support/controller.js';
import { scratch } from '../support/files.js';
import { serve } from '../support/http.js';
import { configMap, secret } from '../support/objects.js';
import { until } from '../support/wait.js';

/** A webhook that answers with `status`. `taken` holds the bodies that it has accepted. */
async function receiver() {
  const hook = { status: 200, taken: [] };
  const { url, requests } = await serve((request, response) => {
    if (hook.status === 200) hook.taken.push(JSON.parse(request.body));
    response.writeHead(hook.status).end();
  });
  const messages = () => hook.taken.flatMap(({ findings }) => findings.map(({ message }) => message));
  const untilTold = (message) => until(`${message} is told`, () => messages().includes(message));
  return Object.assign(hook, { url, requests, messages, untilTold });
}

/** A controller in this process, whose one job states what the test gives it. */
async function controllerIn(context, { namespace }, hooks, options) {
  const [stop, lines] = [new AbortController(), []];
  const handle = { lines, leads: false };
  const job = ({ findings, metrics }) => ({
    async run(_, signal) {
      Object.assign(handle, { findings, metrics, leads: true });
      await new Promise((resolve) => signal.addEventListener('abort', resolve));
    },
  });
  const ended = new Controller({
    client: admin,
    log: createLog({ write: (line) => lines.push(line) }),
    jobs: { update: job },
    namespace,
    instance: 'lockstep',
    listen: { host: '127.0.0.1', port: 0 },
    interval: 60_000,
    dryRun: false,
    notify: { gap: 100, webhooks: Object.entries(hooks).map(([kind, { url }]) => ({ kind, url: () => url })) },
    ...options,
  }).run(stop.signal);
  handle.stop = () => (stop.abort(), ended);
  handle.untilLogged = (text) => until(`the log says ${text}`, () => lines.some((line) => line.includes(text)));
  handle.untilMetric = (line) => until(line, async () => (await handle.metrics.metrics()).includes(`${line}\n`));
  context.onTestFinished(handle.stop);
  await until('it leads', () => handle.leads);
  return handle;
}

function findingOn({ namespace }, name, message, more) {
  const on = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name } };
  return { code: 'image-missing', severity: 'error', message, fix: 'Push it.', on, ...more };
}

const recordOf = async (here) => (await here.get('lockstep-findings', CONFIG_MAPS))?.data;
const untilRecorded = (here, count, outlet) =>
  until(
    `the record has ${count} for ${outlet}`,
    async () => (await recordOf(here)).told.split(` ${outlet}`).length - 1 === count,
  );
const DELIVERED = 'lockstep_findings_delivered_total';

describe.concurrent('a finding', () => {
  test('is told once, also by the next leader, and again when it returns', async (context) => {
    const [here, webhook] = [await scene(context), await receiver()];
    const [lasting, passing] = [findingOn(here, 'a', 'lasting'), findingOn(here, 'b', 'passing')];
    const lease = { namespace: here.namespace, seconds: 60 };
    const first = await controllerIn(context, here, { webhook }, { lease });
    first.findings.state('a', [lasting, findingOn(here, 'a', 'a note', { severity: 'info' })]);
    first.findings.state('b', [passing]);
    expect(first.findings.isSettled()).toBe(false);
    await until('all is told', first.findings.isSettled);
    expect(webhook.messages()).toEqual(['lasting', 'passing']);
    await first.untilMetric(`lockstep_findings{code="image-missing",severity="error",namespace="${here.namespace}"} 2`);
    for (const outlet of ['webhook', 'event']) await untilRecorded(here, 2, outlet);
    await first.stop();
    expect(JSON.stringify(await recordOf(here))).not.toMatch(/lasting|passing/);

    const second = await controllerIn(context, here, { webhook }, { lease });
    second.findings.state('a', [lasting]);
    second.findings.state('b', []);
    second.findings.state('c', [findingOn(here, 'c', 'later')]);
    await webhook.untilTold('later');
    second.findings.state('a', [lasting]);
    second.findings.state('b', [passing]);
    await second.untilMetric(`${DELIVERED}{outlet="webhook"} 2`);
    await second.untilMetric(`${DELIVERED}{outlet="event"} 2`);
    expect(webhook.messages()).toEqual(['lasting', 'passing', 'later', 'passing']);
    const events = (await here.events('ImageMissing')).sort();
    expect(events.map(([name]) => name)).toEqual(['a', 'b', 'b', 'c']);
    expect(events[0][1]).toBe('image-missing: lasting Fix: Push it.');

    second.findings.keepOnly(['a']);
    await untilRecorded(here, 1, 'webhook');
  });

  test('is sent again only to the outlet that failed, and one refused Event holds up no other', async (context) => {
    const [here, webhook, slack] = [await scene(context), await receiver(), await receiver()];
    slack.status = 500;
    const first = await controllerIn(context, here, { webhook, slack });
    first.findings.state('a', [
      findingOn({ namespace: 'no-such-namespace' }, 'a', 'lost'),
      findingOn(here, 'b', 'fine'),
    ]);
    await first.untilMetric(`${DELIVERED}{outlet="webhook"} 2`);
    await first.untilMetric(`${DELIVERED}{outlet="event"} 1`);
    await until('Slack is tried again', () => slack.requests.length > 1);
    await first.untilMetric('lockstep_findings_undelivered{outlet="slack"} 2');
    await until('a single run could end', first.findings.isSettled);
    await untilRecorded(here, 2, 'webhook');
    await first.stop();

    slack.status = 200;
    const second = await controllerIn(context, here, { webhook, slack });
    second.findings.state('a', [findingOn(here, 'b', 'fine'), findingOn(here, 'b', 'new')]);
    await second.untilMetric(`${DELIVERED}{outlet="slack"} 2`);
    await webhook.untilTold('new');
    expect(webhook.messages()).toEqual(['lost', 'fine', 'new']);
  });

  test('waits while the record is of another version, which is left as it is', async (context) => {
    const data = { version: '2', told: 'something new' };
    const [here, webhook] = [await scene(context, configMap('lockstep-findings', data)), await receiver()];
    const { findings, untilLogged } = await controllerIn(context, here, { webhook });
    findings.state('a', [findingOn(here, 'a', 'patient')]);
    await untilLogged('is not a record of version 1');
    expect([await recordOf(here), webhook.requests]).toEqual([data, []]);

    await admin.delete(CONFIG_MAPS, { namespace: here.namespace, name: 'lockstep-findings' });
    await webhook.untilTold('patient');
    await until('it is recorded', () => recordOf(here));
    await admin.delete(CONFIG_MAPS, { namespace: here.namespace, name: 'lockstep-findings' });
    findings.state('b', [findingOn(here, 'b', 'next')]);
    await untilRecorded(here, 2, 'webhook');
  });

  test('is only counted in a dry run', async (context) => {
    const [here, webhook] = [await scene(context), await receiver()];
    const controller = await controllerIn(context, here, { webhook }, { dryRun: true });
    controller.findings.state('a', [findingOn(here, 'a', 'quiet')]);
    await controller.untilMetric(
      `lockstep_findings{code="image-missing",severity="error",namespace="${here.namespace}"} 1`,
    );
    expect(await controller.metrics.metrics()).not.toContain('outlet=');
    await controller.stop();
    expect([await recordOf(here), webhook.requests, await here.events('ImageMissing')]).toEqual([undefined, [], []]);
  });

  test('of the rotation job reaches the URL that its file holds now, once, with one Event', async (context) => {
    const annotations = { ...AUTO, 'lockstep/restart-window': 'whenever' };
    const here = await scene(
      context,
      secret('pw', { auth: 'one' }),
      reader('first', { annotations }),
      reader('second'),
    );
    const [revoked, webhook] = [await receiver(), await receiver()];
    revoked.status = 403;
    const file = join(scratch({ url: `${revoked.url}/token-one\n` }), 'url');
    const flags = [`--notify-webhook-url-file=${file}`, '--notify-interval=100ms', '--status-listen=127.0.0.1:0'];
    const controller = await here.start(flags);
    await controller.untilLogged('cannot deliver findings, and will try again', { outlet: 'webhook' });
    const { listen } = await controller.untilLogged('serving the status page');
    const page = await (await fetch(`http://${listen}/status.json`)).text();
    expect(JSON.parse(page).controller.undelivered).toEqual([expect.stringMatching(/webhook.*answered 403/)]);

    writeFileSync(file, `${webhook.url}/token-two`);
    await until('it is recorded', () => recordOf(here));
    await here.untilEvent('InvalidAnnotation', 'first');
    await controller.kill();
    expect([...(await here.events('InvalidAnnotation')), ...(await here.events('InvalidConfig'))]).toHaveLength(1);
    expect(`${controller.running.stderr}${page}`).not.toContain('token-');

    await here.patch('second', { metadata: { annotations } });
    await here.start(flags);
    await until('the second is told', () => webhook.taken.length > 1);
    const told = webhook.taken.flatMap(({ findings }) =>
      findings.map(({ code, subject }) => `${code} ${subject.name}`),
    );
    expect(told).toEqual(['invalid-config first', 'invalid-config second']);
  });

  test.sequential('among a flood goes into one message, and the record stays bounded', async (context) => {
    const [here, webhook, teams] = [await scene(context), await receiver(), await receiver()];
    const { findings, untilMetric } = await controllerIn(context, here, { webhook, teams });
    for (let index = 0; index < 10_100; index++)
      findings.state(`${index}`, [findingOn(here, 'a', `${index}`, { on: undefined })]);
    await until('all has come', () => webhook.taken.length >= 51 && teams.taken.length > 0);
    await untilMetric(`${DELIVERED}{outlet="webhook"} 10100`);
    await untilMetric(`${DELIVERED}{outlet="teams"} 10100`);
    expect([teams.taken.length, webhook.taken.length, new Set(webhook.messages()).size]).toEqual([1, 51, 10_100]);
    await untilRecorded(here, 10_000, 'webhook');
  });
});
