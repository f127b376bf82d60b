// The image, built from the Dockerfile and installed by the chart.
import { request as send } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { PODS, resource } from '../../src/kube/resources.js';
import { documented, install, wholeFile } from './admission-lab.js';
import { application } from './applications.js';
import { ROOT, tool } from './cli.js';
import { admin, kubectl } from './cluster.js';
import { scratch } from './files.js';
import { podRules } from './gate.js';
import { serve } from './http.js';
import { object } from './objects.js';
import { until } from './wait.js';

/** Where pods reach the lab. */
export const LAB = '10.244.0.1';
const IMAGE = 'localhost/lockstep:test';
const LEASES = resource('coordination.k8s.io/v1', 'Lease');

export function buildImage() {
  return tool('lab-build', [IMAGE], { env: { LOCKSTEP_LAB: process.env.LOCKSTEP_LAB } });
}

const podsOf = (namespace, component) =>
  admin.list(PODS, { namespace, labelSelector: `app.kubernetes.io/component${component ? `=${component}` : ''}` });

async function deploy(namespace, values, ...flags) {
  const file = join(scratch({ values }), 'values');
  const release = ['lockstep', join(ROOT, 'charts/lockstep'), '--namespace', namespace, '--values', file];
  await tool('helm', ['upgrade', ...release, ...flags, '--wait', '--timeout=5m']).catch(async (error) => {
    throw new Error(`${error.message}\n${await describeRelease(namespace)}`);
  });
}

/** Installs the release `lockstep` until the file ends. */
export function installChart(namespace, values) {
  wholeFile.onTestFinished(async () => {
    await tool('helm', ['uninstall', 'lockstep', '--namespace', namespace, '--ignore-not-found']);
    await until('no controller is left to disturb other tests', async () => (await podsOf(namespace)).length === 0);
  });
  const [repository, tag] = IMAGE.split(':');
  return deploy(namespace, { image: { repository, tag, pullPolicy: 'Never' }, ...values }, '--install');
}

export const upgradeChart = (namespace, values) => deploy(namespace, values, '--reset-then-reuse-values');

export async function describeRelease(namespace) {
  const logs = ['logs', '--selector=app.kubernetes.io/name=lockstep', '--prefix', '--tail=30', '--ignore-errors'];
  const parts = [['get', 'pods'], ['get', 'events', '--field-selector=type=Warning'], logs];
  return (await Promise.all(parts.map((args) => kubectl([...args, '-n', namespace]).catch(String)))).join('\n');
}

/** The pods of a job or shard, and the `holder` of its Lease, which is new with each process. */
export function replicasOf(namespace, component) {
  return until(`${component} has a leader`, async () => {
    const holder = (await admin.get(LEASES, { namespace, name: `lockstep-${component}` })).spec.holderIdentity;
    const pods = await podsOf(namespace, component);
    const leader = pods.find(({ metadata }) => holder.startsWith(`${metadata.name}_`));
    return leader && { holder, leader, standby: pods.find((pod) => pod !== leader) };
  });
}

/** Kills the leader outright, which deleting its pod would not, and waits for the next. */
export async function killLeader(namespace, component) {
  const { holder, leader } = await replicasOf(namespace, component);
  const container = leader.status.containerStatuses[0].containerID.replace('containerd://', '');
  await tool('ctr', ['--namespace', 'k8s.io', 'tasks', 'kill', '--signal', 'KILL', container]);
  await until('another leads', async () => (await replicasOf(namespace, component)).holder !== holder);
}

/** Lets pods reach a server on loopback. `intercept(request, pass)` may answer in its place, or never. */
export async function relay(target) {
  const forward = (request) =>
    new Promise((resolve, reject) => {
      const { method, headers, body } = request;
      const read = (answer) => buffer(answer).then((bytes) => resolve({ answer, bytes }), reject);
      send(new URL(request.url, target), { method, headers, agent: false }, read).on('error', reject).end(body);
    });
  const handle = async (request, response) => {
    try {
      const { answer, bytes } = await served.intercept(request, () => forward(request));
      response.writeHead(answer.statusCode, answer.headers).end(bytes);
    } catch {
      response.destroy();
    }
  };
  const served = Object.assign(await serve(handle, undefined, LAB), { intercept: (_, pass) => pass() });
  return served;
}

/** Until the file ends, the namespace's pods may have only images under the prefix. */
export async function allowOnly(namespace, prefix) {
  const version = 'admissionregistration.k8s.io/v1';
  const validations = [{ expression: `object.spec.containers.all(c, c.image.startsWith('${prefix}/'))` }];
  const matchResources = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } } };
  const binding = { policyName: namespace, validationActions: ['Deny'], matchResources };
  await install(
    object(version, 'ValidatingAdmissionPolicy', namespace, { spec: { matchConstraints: podRules(), validations } }),
  );
  await install(object(version, 'ValidatingAdmissionPolicyBinding', namespace, { spec: binding }));
}

/** Runs the manual's Job for an Application that Argo CD has begun to sync. */
export async function presync({ home, argocd }, repoURL, revision, namespace) {
  const name = `sync-${namespace}-${revision.slice(0, 7)}`;
  const app = application(
    name,
    { repoURL },
    { namespace: argocd, spec: { destination: { server: 'https://kubernetes.default.svc', namespace } } },
  );
  const operation = { sync: { revision } };
  const operationState = { phase: 'Running', operation, syncResult: { revision, source: app.spec.source } };
  await install({ ...app, operation, status: { operationState } });

  const [job] = documented('The PreSync Job');
  const { containers, volumes } = job.spec.template.spec;
  Object.assign(containers[0], { image: IMAGE, args: ['presync', name, `--argocd-namespace=${argocd}`] });
  containers[0].volumeMounts.push({ name: 'config', mountPath: '/app/config' });
  volumes.push({ name: 'config', configMap: { name: 'argocd-image-updater-config' } });
  await install({ ...job, metadata: { name, namespace: home } });
  const ended = await until('the Job has ended', async () => {
    const [pod] = await admin.list(PODS, { namespace: home, labelSelector: `job-name=${name}` });
    return pod.status.containerStatuses[0].state.terminated;
  });
  return { status: ended.exitCode, log: await kubectl(['logs', `job/${name}`, '-n', home]) };
}
