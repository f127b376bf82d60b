// Made-up states for the status page, and a server for them.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { serveStatus } from '../../src/controller/status/server.js';
import { ROOT } from './cli.js';

const NOW = Date.parse('2031-05-04T10:00:00Z');

export const before = (seconds) => new Date(NOW - seconds * 1000).toISOString();
export const named = (kind, namespace, name) => ({ kind, namespace, name });

export function statusWith({ controller, ...lists } = {}) {
  return {
    version: 1,
    time: before(0),
    controller: {
      version: '0.1.0',
      pod: 'lockstep-6d5f7-x2k9q',
      namespace: 'lockstep',
      jobs: ['update', 'rotate'],
      role: 'leader',
      paused: false,
      dryRun: false,
      intervalSeconds: 120,
      notReady: [],
      undelivered: [],
      ...controller,
    },
    applications: [],
    rotations: [],
    splits: [],
    findings: [],
    ...lists,
  };
}

export function applicationWith(name, version = '1.0.0', image = {}) {
  const versions = { running: [version], inGit: version, newest: version };
  const images = [{ repository: `registry.example/shop/${name}`, state: 'up-to-date', ...versions, ...image }];
  return { subject: named('Application', 'argocd', name), project: 'shop', checkedAt: before(20), images };
}

/** Something of everything that the page draws. */
export function busyStatus() {
  const workload = (kind, name, state, detail, pods, needs) => ({
    subject: named(kind, 'shop', name),
    state,
    detail,
    pods,
    needs,
  });
  const needs = [{ server: named('StatefulSet', 'shop', 'cache'), evidence: 'REDIS_HOST names its Service' }];
  const steps = [
    { action: 'overlap', workloads: [workload('StatefulSet', 'cache', 'done', 'it was told to accept both values')] },
    {
      action: 'restart',
      workloads: [
        workload('Deployment', 'cart', 'done', undefined, { fresh: 2, total: 2 }, needs),
        workload(
          'Deployment',
          'checkout',
          'running',
          '3 of 5 new pods ready, 2 old pods left',
          { fresh: 3, total: 5 },
          needs,
        ),
      ],
    },
    {
      action: 'restart',
      workloads: [
        workload('StatefulSet', 'cache', 'waiting', 'Deployment checkout must finish first', { fresh: 0, total: 3 }),
      ],
    },
  ];
  const sources = [{ ...named('Secret', 'shop', 'cache-auth'), keys: ['password'] }];
  const layer = (kind, value, file, line, state) => ({
    kind,
    key: 'tag',
    value,
    location: { file, line },
    state,
  });
  const layers = [
    layer('chart', '2.0.0', 'charts/checkout/values.yaml', 4, 'overridden'),
    layer('parameter', '2.4.1', 'charts/checkout/.argocd-source-checkout.yaml', 5, 'wins'),
  ];
  const held = [{ tag: '2.5.0', reason: 'it is not built for linux/arm64' }];
  return statusWith({
    rotations: [{ id: 'one', namespace: 'shop', sources, state: 'running', startedAt: before(48), steps }],
    splits: [
      {
        source: named('Secret', 'billing', 'db-login'),
        keys: ['password'],
        since: before(1500),
        stale: [named('Deployment', 'billing', 'invoices')],
        following: [named('StatefulSet', 'billing', 'db')],
        fix: 'Restart the stale readers in order:\nlockstep rotate secret/db-login -n billing',
      },
    ],
    findings: [
      {
        code: 'no-matching-tag',
        severity: 'error',
        message: 'None of the 214 tags of registry.example/shop/search is in the range 4.x.',
        fix: 'Widen the range. The highest version is 3.9.2.',
        subject: named('Application', 'argocd', 'search'),
        job: 'update',
        since: before(600),
      },
    ],
    applications: [
      applicationWith('cart', '1.18.3'),
      applicationWith('checkout', '2.4.1', { state: 'held', newest: '2.5.0', held, layers }),
      applicationWith('payments', '5.2.0', { running: ['5.1.7'] }),
      applicationWith('search', '3.9.2', { state: 'failed', newest: undefined }),
    ],
  });
}

/** Serves `served.status`, which a test may change or replace, until the test ends. */
export async function servePage(status, port = 0) {
  const served = { status };
  const files = pathToFileURL(join(ROOT, 'dist/page/'));
  const { address, close } = await serveStatus({ host: '127.0.0.1', port, files }, () => served.status);
  onTestFinished(close);
  return Object.assign(served, { url: `http://${address}/`, close });
}
