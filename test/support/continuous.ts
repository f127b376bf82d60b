// Update jobs under test. A test's namespace stands for Argo CD's, and the job has the rights that its manual lists.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { EVENTS, SERVICE_ACCOUNTS } from '../../src/kube/resources.js';
import { ROOT, startLockstep } from './cli.js';
import { admin, defineResource, newNamespace, REGISTRY } from './cluster.js';
import { create, grant, handleOf } from './controller.js';
import { scratch } from './files.js';
import { newRemote, serveGit } from './git.js';
import { pushImage } from './images.js';
import { object } from './objects.js';
import { kustomized, managed } from './update.js';
import { until } from './wait.js';

export const [APPLICATIONS, IMAGE_UPDATERS] = await Promise.all([
  defineResource('argoproj.io/v1alpha1', 'Application'),
  defineResource('argocd-image-updater.argoproj.io/v1alpha1', 'ImageUpdater', { status: true }),
  defineResource('argoproj.io/v1alpha1', 'AppProject'),
]);

const manual = readFileSync(join(ROOT, 'docs/continuous-updates.md'), 'utf8');
const ROLES = loadAll(/## Rights\s+```yaml\n([^`]+)```/.exec(manual)[1]);
const isForPolicies = ({ metadata }) => metadata.name === 'lockstep-update-policies';

export const SECRET = 'webhook-secret';
export const WEBHOOK = ['--enable-webhook', '--webhook-host=127.0.0.1', '--webhook-port=0', '--disable-tls'];

/** A new repository in the lab's registry, with the tag 1.0.0. */
export async function newImage(registry = REGISTRY) {
  const image = `${registry}/continuous-${randomBytes(4).toString('hex')}/api`;
  await pushImage(`${image}:1.0.0`);
  return image;
}

/** A served git repository with a folder for each name, which runs its image or images at 1.0.0. */
export async function newConfig(images, options) {
  const folders = Object.entries(images).map(([name, some]) =>
    kustomized(name, Object.fromEntries([some].flat().map((image, index) => [`c${index}`, `${image}:1.0.0`]))),
  );
  const remote = newRemote(Object.assign({}, ...folders));
  const written = (name) => remote.read(`${name}/.argocd-source-${name}.yaml`);
  return Object.assign(await serveGit(remote, options), {
    remote,
    images,
    written,
    commits: () => remote.subjects().length - 1,
  });
}

/** A token for a new account with the manual's rights, and any more for the whole cluster. */
export async function tokenFor(namespace, more = []) {
  const account = { namespace, name: `lockstep-${randomBytes(4).toString('hex')}` };
  await create(namespace, object('v1', 'ServiceAccount', account.name));
  const [policies, own] = [ROLES.find(isForPolicies), ROLES.filter((role) => !isForPolicies(role))];
  await Promise.all([
    grant(account, policies, [...more, ...policies.rules]),
    grant(
      account,
      own.at(-1),
      own.flatMap(({ rules }) => rules),
    ),
  ]);
  return (await admin.create(SERVICE_ACCOUNTS, { ...account, subresource: 'token' }, { spec: {} })).status.token;
}

export async function argo(context, moreRights) {
  const namespace = await newNamespace(context);
  const everything = { sourceRepos: ['*'], destinations: [{ server: '*', namespace: '*' }] };
  await create(namespace, object('argoproj.io/v1alpha1', 'AppProject', 'default', { spec: everything }));
  // They must be gone before another file lists the cluster's Applications.
  context.onTestFinished(() =>
    admin.json({ method: 'DELETE', path: `/apis/argoproj.io/v1alpha1/namespaces/${namespace}/applications` }),
  );
  const token = await tokenFor(namespace, moreRights);
  const kubeconfig = readFileSync(process.env.KUBECONFIG, 'utf8').replace(/token: "\w+"/, `token: "${token}"`);
  const KUBECONFIG = join(scratch({ kubeconfig }), 'kubeconfig');
  const destination = { server: 'https://kubernetes.default.svc', namespace: 'default' };
  const here = {
    namespace,
    /** Creates an Application for each of these folders of a repository. */
    add: (config, names = Object.keys(config.images), settings = {}, metadata = {}) =>
      create(
        namespace,
        ...names.map((name) => {
          const list = [config.images[name]].flat().map((image) => `${image}:~1`);
          const more = { url: config.url, namespace, spec: { destination }, ...metadata };
          return managed(name, { 'image-list': list.join(','), ...settings }, {}, more);
        }),
      ),
    patch: (name, body, kind = APPLICATIONS) => admin.patch(kind, { namespace, name }, body),
    events: (reason) => admin.list(EVENTS, { namespace, fieldSelector: `reason=${reason}` }),

    launch(args, env) {
      const own = { KUBECONFIG, POD_NAMESPACE: namespace, HARBOR_WEBHOOK_SECRET: SECRET, ...env };
      const controller = jobOf(startLockstep(args, { env: own }), namespace);
      context.onTestFailed(() => console.error(`${context.task.name}:\n${controller.running.stderr}`));
      context.onTestFinished(() => controller.kill());
      return controller;
    },
    /** Later flags win. Unless they say otherwise it polls only at its start, and leaves no Application behind. */
    async start(flags = [], env) {
      const ports = ['--listen=127.0.0.1:0', '--status-listen=127.0.0.1:0', ...WEBHOOK];
      const times = ['--interval=1h', '--batch-wait=1h', '--registry-timeout=10m'];
      const rest = ['--leader-election=false', '--log-level=debug', '--no-render', `--argocd-namespace=${namespace}`];
      const controller = here.launch(['controller', '--jobs=update', ...ports, ...times, ...rest, ...flags], env);
      await until('the job is ready', async () => (await controller.fetch('/readyz')).status === 200);
      return controller;
    },
  };
  return here;
}

function jobOf(running, namespace) {
  const handle = handleOf(running);
  return {
    ...handle,
    checks: (name) => handle.logs('checked', { application: `${namespace}/${name}` }),
    untilChecked: (name, count) => handle.untilLogged('checked', { application: `${namespace}/${name}` }, count),
    untilUpdated: (name, to) => handle.untilLogged('updated', { application: `${namespace}/${name}`, to }),
    /** Sends Harbor's webhook for an image, and gives the status. */
    async hint(image, authorization = SECRET) {
      const { listen } = await handle.untilLogged('taking webhooks');
      const repository = { repo_full_name: image.slice(image.indexOf('/') + 1) };
      const body = JSON.stringify({
        type: 'PUSH_ARTIFACT',
        event_data: { repository, resources: [{ resource_url: image }] },
      });
      const options = { method: 'POST', headers: { authorization, connection: 'close' }, body };
      return (await fetch(`http://${listen}/webhook?type=harbor`, options)).status;
    },
  };
}

/** `wait` holds its callers until `open`. */
export function barrier() {
  const made = { waiting: 0 };
  const opened = new Promise((resolve) => (made.open = () => resolve()));
  made.wait = () => (made.waiting++, opened);
  return made;
}
