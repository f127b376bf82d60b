// Runs one scenario under one controller, and tells what became of each workload.
import { setTimeout as sleep } from 'node:timers/promises';
import * as cluster from '../lab/cluster.js';
import { start, total } from '../rotation/controllers.js';
import { API_VERSIONS, CSI, objectsOf } from './objects.js';

const RELOADED_FROM = 'reloader.stakater.com/last-reloaded-from';
let plays = 0;

export async function defineKinds() {
  const kinds = [
    [API_VERSIONS.Rollout, 'Rollout'],
    [CSI, 'SecretProviderClass'],
    [CSI, 'SecretProviderClassPodStatus'],
  ];
  for (const [apiVersion, kind] of kinds) await cluster.defineKind(apiVersion, kind);
}

/** By `NAMESPACE/NAME`, each workload with the ids of its pods, and the number of Jobs that it has made. */
async function snapshot(namespaces) {
  const found = new Map();
  for (const namespace of namespaces) {
    const kinds = [...Object.entries(API_VERSIONS), ['Pod', 'v1']];
    const lists = await Promise.all(kinds.map(([kind, apiVersion]) => cluster.list(apiVersion, kind, namespace)));
    const pods = lists.pop();
    for (const object of lists.flat()) {
      const { name, uid } = object.metadata;
      found.set(`${namespace}/${name}`, {
        ...object,
        pods: pods.filter(({ metadata }) => metadata.labels.app === name).map(({ metadata }) => metadata.uid),
        runs: lists.flat().filter(({ metadata }) => metadata.ownerReferences?.[0].uid === uid).length,
      });
    }
  }
  return found;
}

/** What was done to a workload, without the hashes, which differ by design. */
function outcome(before, after) {
  if (after?.metadata.uid !== before.metadata.uid) return after ? 'created again' : 'deleted';
  if (after.runs > 0) return `Jobs made: ${after.runs}`;
  const variables = ({ spec }) =>
    (spec.template?.spec?.containers ?? []).flatMap(({ name, env = [] }) =>
      env.map((variable) => `${variable.name} in ${name}=${variable.value}`),
    );
  const [had, has] = [variables(before), variables(after)];
  const marks = has.filter((one) => !had.includes(one)).map((one) => `set ${one.split('=')[0]}`);
  if (has.length < had.length) marks.push('removed a variable');
  const from = after.spec.template?.metadata?.annotations?.[RELOADED_FROM];
  if (from) marks.push(`annotated ${JSON.stringify(JSON.parse(from), ['type', 'name', 'containerRefs'])}`);
  if (after.spec.restartAt) marks.push('restartAt');
  if (after.spec.paused && !before.spec.paused) marks.push('paused');
  if (marks.length > 0) return marks.join(', ');
  if (after.metadata.generation !== before.metadata.generation) return 'written';
  return before.pods.some((uid) => !after.pods.includes(uid)) ? 'evicted' : 'nothing';
}

/** Both controllers take the changes of a kind in order, so a fence's restart shows that all before it were seen. */
function fencesFor({ flags = [], fence }, id, namespace) {
  const sources = ['Secret', 'ConfigMap'].filter(
    (kind) => !flags.includes(`--resources-to-ignore=${kind.toLowerCase()}s`),
  );
  if (flags.includes('--enable-csi-integration')) sources.push('SecretProviderClass');
  const wayOf = (source) => (source === 'SecretProviderClass' ? 'csi' : 'envFrom');
  const on = { 'reloader.stakater.com/auto': 'true' };
  return sources.map((source, index) =>
    objectsOf({ source, on, way: wayOf(source), ...fence }, `${id}-${index}`, namespace),
  );
}

async function pass(fences, controller) {
  for (const { change, workload } of fences) {
    await change();
    const restarted = async () => (await cluster.get(cluster.pathOf(workload))).metadata.generation > 1;
    await cluster.until('a fence restarts', async () => controller.hasEnded() || restarted());
  }
}

/** In flags, `HERE` and `THERE` stand for the scenario's two namespaces. Only the first has the label `team=HERE`. */
export async function play(contender, scenario) {
  const namespaces = [`here-${plays}`, `there-${plays++}`];
  const [here, there] = namespaces;
  await Promise.all([cluster.createNamespace(here, { team: here }), cluster.createNamespace(there)]);
  const cases = scenario.cases.map((one, index) => objectsOf(one, index, one.there ? there : here));
  const [opening, closing] = ['opening', 'closing'].map((id) => fencesFor(scenario, id, here));
  await cluster.createAll([...cases, ...opening, ...closing].flatMap(({ objects }) => objects));
  for (const namespace of namespaces) await cluster.untilWorkloadsRest(namespace);
  const before = await snapshot(namespaces);

  const given = [...(scenario.flags ?? []), ...(scenario.everywhere ? [] : ['--namespaces=HERE'])];
  const flags = given.map((flag) => flag.replace('HERE', here).replace('THERE', there));
  const own = ['--quiet-period=500ms', '--max-restarts=1000', `--leader-election-id=${here}`];
  const launch = () => start(contender, { flags, own, sources: 1, mayEnd: scenario.mayEnd });
  let controller = await launch();
  await pass(opening, controller);
  if (scenario.whileDown) await controller.stop();
  for (const { change } of cases) await change();
  if (scenario.whileDown) controller = await launch();
  await pass(closing, controller);

  let [last, outcomes] = [];
  await cluster.until('nothing more happens', async () => {
    await sleep(800);
    const waiting = total(await controller.metrics(), 'lockstep_restarts_pending\\{state="(?:quiet|capped)"');
    const after = await snapshot(namespaces);
    const ids = cases.map(({ workload: { metadata } }) => `${metadata.namespace}/${metadata.name}`);
    [last, outcomes] = [outcomes, ids.map((id) => outcome(before.get(id), after.get(id)))];
    return waiting === 0 && String(last) === String(outcomes);
  });
  const ended = controller.hasEnded();
  await controller.stop();
  return ended ? outcomes.map(() => 'the controller ended') : outcomes;
}
