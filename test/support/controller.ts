// Controllers under test, each limited to its test's namespace and to the rights that the manual lists.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterAll } from 'vitest';
import {
  CONFIG_MAPS,
  DEPLOYMENTS,
  EVENTS,
  PODS,
  resource,
  SECRETS,
  SERVICE_ACCOUNTS,
} from '../../src/kube/resources.js';
import { RotationRecord } from '../../src/rotate/record/record.js';
import { ROOT, startLockstep } from './cli.js';
import { admin, newNamespace, REGISTRY } from './cluster.js';
import { scratch } from './files.js';
import { deployment, object, secretVariable } from './objects.js';
import { until } from './wait.js';

export const AUTO = { 'reloader.stakater.com/auto': 'true' };
export const ROTATE = { 'lockstep/rotate': 'true' };

const RBAC = 'rbac.authorization.k8s.io';
const manual = readFileSync(join(ROOT, 'docs/controller.md'), 'utf8');
const [CLUSTER_ROLE, ROLE] = loadAll(/## Rights\s+```yaml\n([^`]+)```/.exec(manual)[1]);
const clusterWide = [];
afterAll(() => Promise.all(clusterWide.map(([kind, name]) => admin.delete(kind, { name }))));

function kindOf({ apiVersion, kind }) {
  return resource(apiVersion, kind, { namespaced: !kind.startsWith('Cluster') });
}

export async function create(namespace, ...objects) {
  for (const one of objects) await admin.create(kindOf(one), { namespace }, one);
}

export async function grant(account, role, rules = role.rules) {
  const { namespace, name } = account;
  const subjects = [{ kind: 'ServiceAccount', namespace, name }];
  const binding = { roleRef: { apiGroup: RBAC, kind: role.kind, name }, subjects };
  const objects = [
    object(role.apiVersion, role.kind, name, { rules }),
    object(role.apiVersion, `${role.kind}Binding`, name, binding),
  ];
  await create(namespace, ...objects);
  if (role.kind === 'ClusterRole') clusterWide.push(...objects.map((one) => [kindOf(one), name]));
  const [{ apiGroups, resources, verbs }] = rules.slice(-1);
  const resourceAttributes = { namespace, group: apiGroups[0], resource: resources[0], verb: verbs[0] };
  const spec = { user: `system:serviceaccount:${namespace}:${name}`, resourceAttributes };
  const reviews = resource('authorization.k8s.io/v1', 'SubjectAccessReview', { namespaced: false });
  await until('the rights hold', async () => (await admin.create(reviews, {}, { spec })).status.allowed);
}

async function kubeconfigFor(namespace, editRules = (rules) => rules) {
  const account = { namespace, name: `lockstep-${randomBytes(4).toString('hex')}` };
  await create(namespace, object('v1', 'ServiceAccount', account.name));
  await Promise.all([grant(account, CLUSTER_ROLE, editRules(CLUSTER_ROLE.rules)), grant(account, ROLE)]);
  const { status } = await admin.create(SERVICE_ACCOUNTS, { ...account, subresource: 'token' }, { spec: {} });
  const kubeconfig = readFileSync(process.env.KUBECONFIG, 'utf8').replace(/token: "\w+"/, `token: "${status.token}"`);
  return join(scratch({ kubeconfig }), 'kubeconfig');
}

/** A Deployment that takes key `auth` of Secret `pw`. Its pods fit on no node, so the test says when they are ready. */
export function reader(
  name,
  { replicas = 0, env = [secretVariable('P', 'pw', 'auth')], container, pod, spec, ...rest } = {},
) {
  return deployment(name, `${REGISTRY}/busybox:1`, {
    annotations: AUTO,
    ...rest,
    container: { env, ...container },
    pod: { schedulerName: 'none', ...pod },
    spec: { ...(rest.kind !== 'DaemonSet' && { replicas }), ...spec },
  });
}

/** Options for `reader`: it reads only this volume. */
export const mounting = (volume, mount) => ({
  env: [],
  pod: { volumes: [{ name: 'v', ...volume }] },
  container: { volumeMounts: [{ name: 'v', mountPath: '/v', ...mount }] },
});

/** A namespace with these objects and their pods, and what a test does there. A concurrent test passes its context. */
export async function scene(context, ...objects) {
  const namespace = await newNamespace(context);
  await create(namespace, ...objects);
  let kubeconfig;
  const here = {
    namespace,
    get: (name, kind = DEPLOYMENTS) => admin.get(kind, { namespace, name }),
    patch: (name, body, kind = DEPLOYMENTS, type = 'merge') => admin.patch(kind, { namespace, name }, body, type),
    setSecret: (stringData, name = 'pw') => here.patch(name, { stringData }, SECRETS),
    setConfig: (data, name = 'cfg') => here.patch(name, { data }, CONFIG_MAPS),
    pods: (app) => admin.list(PODS, { namespace, labelSelector: `app=${app}` }),
    record: () => RotationRecord.open(admin, { namespace, instance: 'lockstep' }, { readOnly: true }),

    /** How often a workload's spec has been written. */
    writes: async (name, kind) => (await here.get(name, kind)).metadata.generation - 1,
    untilWrites: (name, count, kind) =>
      until(`${name} has had ${count} writes`, async () => (await here.writes(name, kind)) >= count),

    /** The messages of Lockstep's Events with this reason, by the name of their object. */
    async events(reason) {
      const events = await admin.list(EVENTS, { namespace, fieldSelector: `reason=${reason}` });
      return events.map(({ involvedObject, message }) => [involvedObject.name, message]);
    },
    untilEvent: (reason, name) =>
      until(`${name} has a ${reason} Event`, async () => (await here.events(reason)).find(([on]) => on === name)?.[1]),

    /** Reports each pod as ready, as a kubelet would, until `count` are left and none of them is in `except`. */
    makeReady: (app, { count = 1, except = [] } = {}) =>
      until(`${app} is ready`, async () => {
        const pods = await here.pods(app);
        const waiting = pods.filter(({ status }) => status.phase !== 'Running');
        for (const { metadata } of waiting) {
          const status = {
            phase: 'Running',
            conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: metadata.creationTimestamp }],
          };
          await admin.patch(PODS, { namespace, name: metadata.name, subresource: 'status' }, { status });
        }
        const old = pods.some((pod) => except.some(({ metadata }) => metadata.uid === pod.metadata.uid));
        return waiting.length === 0 && !old && pods.length === count && pods;
      }),

    /** Later flags win. With `rules`, the manual's ClusterRole is edited first. */
    async launch(flags = [], { env, rules, all = false } = {}) {
      const KUBECONFIG = rules
        ? await kubeconfigFor(namespace, rules)
        : await (kubeconfig ??= kubeconfigFor(namespace));
      const usual = ['--listen=127.0.0.1:0', '--leader-election=false', '--quiet-period=100ms', '--log-level=debug'];
      const scope = all ? [] : [`--namespaces=${namespace}`];
      const running = startLockstep(['controller', ...usual, ...scope, ...flags], {
        env: { KUBECONFIG, POD_NAMESPACE: namespace, ...env },
      });
      const controller = handleOf(running);
      context.onTestFailed(() => console.error(`${context.task.name}:\n${running.stderr}`));
      context.onTestFinished(() => controller.kill());
      return controller;
    },
    async start(flags, options) {
      const controller = await here.launch(flags, options);
      await until('the controller is ready', async () => (await controller.fetch('/readyz')).status === 200);
      return controller;
    },
  };
  for (const { kind, metadata, spec } of objects) {
    if (spec?.template?.spec.schedulerName === 'none' && spec.replicas > 0 && kind !== 'Rollout') {
      await here.makeReady(metadata.name, { count: spec.replicas });
    }
  }
  return here;
}

export function handleOf(running) {
  const controller = {
    running,
    /** The log's entries with this message and these fields. */
    logs: (message, fields = {}) =>
      running.stderr
        .split('\n')
        .slice(0, -1)
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line))
        .filter(
          (entry) => entry.message === message && Object.entries(fields).every(([key, value]) => entry[key] === value),
        ),
    untilLogged: (message, fields, count = 1) =>
      until(`the log says ${message} ${JSON.stringify(fields)}`, () => controller.logs(message, fields)[count - 1]),
    async fetch(path) {
      const response = await fetch(`http://${(await controller.untilLogged('started')).listen}${path}`);
      return { status: response.status, text: await response.text() };
    },
    async metric(series) {
      const lines = (await controller.fetch('/metrics')).text.split('\n');
      return Number(
        lines
          .find((line) => line.startsWith(`${series} `))
          ?.split(' ')
          .at(-1),
      );
    },
    /** Waits until a pass has ended, and left no restart pending. */
    untilIdle: () =>
      until('nothing is pending', async () => {
        const { text } = await controller.fetch('/metrics');
        return (
          /^reloader_reconcile_total\{result="success"/m.test(text) &&
          !/^lockstep_restarts_pending\S+ [1-9]/m.test(text)
        );
      }),
    kill(signal = 'SIGKILL') {
      running.child.kill(signal);
      return running.ended;
    },
  };
  return controller;
}
