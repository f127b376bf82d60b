// Which tags are chosen, and what is written where? Lockstep and argocd-image-updater get the same Applications:
//   test/lab/run --no-node node bench/same-update.js --peer UPDATER [--only TEXT] [--show]
// Files are compared by their values: the peer prints a file again, where Lockstep edits it.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { load } from 'js-yaml';
import { imageUpdater, install } from './lab/argo.js';
import { registry } from './lab/registry.js';
import { Remote } from './lab/remote.js';
import { CASES, pushImages } from './same-update/cases.js';
import { runLockstep, runPeer } from './update/tools.js';
import { tally } from './verdicts.js';

const { peer, only, show } = parseArgs({
  options: { peer: { type: 'string' }, only: { type: 'string', default: '' }, show: { type: 'boolean' } },
}).values;
if (!peer) throw new Error("give argocd-image-updater's binary as --peer");
const cases = CASES.filter(({ name }) => name.includes(only));

/** Every value with its path. Entries of a list that have a name are taken in any order. */
function valuesIn(value, path) {
  if (typeof value !== 'object' || value === null) return [`${path}=${JSON.stringify(value)}`];
  return Object.entries(value).flatMap(([key, child]) => {
    const { name, ...rest } = Array.isArray(value) && child?.name ? child : {};
    // Go prints this default; Argo CD reads the key in either case.
    if (/^forcestring$/i.test(key)) return child ? [`${path}.forceString`] : [];
    return name ? valuesIn(rest, `${path}[${name}]`) : valuesIn(child, `${path}.${key}`);
  });
}

function changes(before, after, label) {
  const [had, has] = [before, after].map((value) => valuesIn(value ?? {}, label));
  const keyOf = (text) => text.split('=')[0];
  const gone = had.filter((one) => !has.some((other) => keyOf(other) === keyOf(one)));
  return [...has.filter((one) => !had.includes(one)), ...gone.map((one) => `removed ${keyOf(one)}`)].sort();
}

async function answersOf(namespace, run) {
  const remote = new Remote();
  const made = cases.map(({ make }, index) => make(`app-${index}`, remote.url));
  const files = Object.assign({}, ...made.map((one) => one.files));
  remote.fill(files);
  const applicationRefs = made.map(({ application, reference = { useAnnotations: true } }) => ({
    namePattern: application.metadata.name,
    ...reference,
  }));
  const objects = made.map(({ application }, index) => [
    application,
    imageUpdater(`app-${index}`, { ...made[index].updater, applicationRefs: [applicationRefs[index]] }),
  ]);
  const argo = await install(namespace, objects.flat());
  await run(namespace);
  const live = await argo.applications();
  const written = remote.ask('diff', '--name-only', remote.start, 'main').split('\n');
  return made.map(({ application: { metadata, spec } }) => {
    const inGit = written
      .filter((path) => path.startsWith(`${metadata.name}/`))
      .flatMap((path) => changes(load(files[path] || '{}'), load(remote.ask('show', `main:${path}`)), `${path}: `));
    const inSpec = changes(spec, live.find((one) => one.metadata.name === metadata.name).spec, 'spec');
    return (
      [...inGit, ...inSpec].join('; ').replaceAll(registry.host, 'HOST').replaceAll(metadata.name, 'APP') || 'nothing'
    );
  });
}

await pushImages();
const [ours, theirs] = [
  await answersOf('ours', (namespace) => runLockstep(namespace, { expected: true })),
  await answersOf('theirs', (namespace) => runPeer(resolve(peer), namespace, { cycles: cases.length })),
];
const results = cases.map((one, index) => ({ ...one, ours: ours[index], theirs: theirs[index] }));
tally('argocd-image-updater', results, { show });
console.log(`argocd-image-updater wrote in ${theirs.filter((answer) => answer !== 'nothing').length} of them`);
