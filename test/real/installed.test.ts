// The image on the real cluster, installed by the chart in the namespace `home`, under the chart's own accounts.
import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { APPLICATIONS } from '../../src/argocd/application.js';
import { resource, SERVICES } from '../../src/kube/resources.js';
import { install, installArgoKinds, wholeFile } from '../support/admission-lab.js';
import { application } from '../support/applications.js';
import { admin, apply, kubectl, newNamespace, REGISTRY } from '../support/cluster.js';
import { commitFiles, newCheckout } from '../support/git.js';
import { startGitea } from '../support/gitea.js';
import { pushImage } from '../support/images.js';
import {
  allowOnly,
  buildImage,
  describeRelease,
  installChart,
  killLeader,
  LAB,
  presync,
  relay,
  replicasOf,
  upgradeChart,
} from '../support/installed.js';
import { deployment, object, secret, service, toYaml } from '../support/objects.js';
import * as redis from '../support/redis.js';
import { chart, kustomized, managed } from '../support/update.js';
import { until } from '../support/wait.js';

const HOOK_SECRET = 'secret-of-the-registry';
const unique = (name) => `${name}-${randomBytes(4).toString('hex')}`;
let home, argocd, gitea, forge, fragile;

const project = (name, sourceRepos) =>
  object('argoproj.io/v1alpha1', 'AppProject', name, {
    namespace: argocd,
    spec: { sourceRepos, destinations: [{ server: '*', namespace: '*' }] },
  });

function setUpArgo() {
  const login = { url: forge.url, username: gitea.username, password: gitea.token };
  const labels = { 'argocd.argoproj.io/secret-type': 'repo-creds' };
  return apply([project('default', ['*']), secret('forge', login, { labels })], argocd);
}

beforeAll(async () => {
  [argocd, gitea] = await Promise.all([installArgoKinds(), startGitea(), buildImage()]);
  [forge, fragile] = await Promise.all([relay(gitea.url), relay(`http://${REGISTRY}`)]);
  home = await newNamespace(wholeFile, { 'pod-security.kubernetes.io/enforce': 'restricted' });
  const registries = [`${LAB}:5000`, fragile.host].map((host) => ({
    name: host,
    prefix: host,
    api_url: `http://${host}`,
  }));
  await setUpArgo();
  await apply(secret('argocd-image-updater-secret', { 'webhook.harbor-secret': HOOK_SECRET }), home);
  await installChart(home, {
    argocdNamespace: argocd,
    imageUpdater: { config: { 'registries.conf': toYaml({ registries }), 'git.user': 'Image Robot' } },
    update: {
      webhook: { enabled: true },
      shards: [
        { name: 'polled', labelSelector: 'shard=polled', args: ['--interval=3s'], replicas: 1 },
        { name: 'hooked', labelSelector: 'shard=hooked', args: ['--interval=24h'] },
      ],
    },
    rotate: { exec: true },
    admission: { replicas: 1 },
    presync: { accounts: [{ namespace: home, argocdCredentials: true }] },
  });
}, 1_200_000);

beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await describeRelease(home))));

/** A repository in Gitea, with the `url` at which pods reach it. */
async function newRepository(checkout) {
  const { url, api } = await gitea.newRepository(checkout);
  const commits = async () => (await api('GET', '/commits?stat=false')).map(({ commit }) => commit).reverse();
  return { url: url.replace(gitea.url, forge.url), path: new URL(url).pathname, api, commits };
}

/** An Application that runs 1.0.0 of an image of its own, of which 1.0.1 is there too. */
async function newShop(context, shard, { helm, settings, spec } = {}) {
  const name = unique('shop');
  const image = `${LAB}:5000/${name}`;
  const push = (tag) => pushImage(`${image}:${tag}`);
  await Promise.all([push('1.0.0'), push('1.0.1')]);
  const files = helm
    ? chart(name, { image: { repository: image, tag: '1.0.0' } })
    : kustomized(name, { api: `${image}:1.0.0` });
  const repository = await newRepository(newCheckout(files));
  const where = { url: repository.url, namespace: argocd, labels: { shard }, spec };
  await install(managed(name, { 'image-list': `api=${image}:~1`, ...settings }, {}, where));
  context.onTestFinished(() => admin.delete(APPLICATIONS, { namespace: argocd, name }));
  const untilCommitted = (tag) =>
    until(`${tag} is committed`, async () => {
      const { content } = await repository.api('GET', `/contents/${name}/.argocd-source-${name}.yaml`);
      return atob(content).includes(tag);
    });
  return { name, image, push, untilCommitted, ...repository };
}

/** Harbor's webhook. A Service may still lead to a pod that was killed, so it tries again as Harbor does. */
async function announce({ name, image }, tag, address, authorization = HOOK_SECRET) {
  const event_data = { repository: { repo_full_name: name }, resources: [{ tag, resource_url: `${image}:${tag}` }] };
  const request = {
    method: 'POST',
    headers: { authorization },
    body: JSON.stringify({ type: 'PUSH_ARTIFACT', event_data }),
  };
  return until('the webhook answers', async () => {
    const { status } = await fetch(`http://${address}/webhook?type=harbor`, request);
    return status < 500 && status;
  });
}

const webhookService = async () =>
  (await admin.get(SERVICES, { namespace: home, name: 'lockstep-update-hooked-webhook' })).spec.clusterIP;

function setImage(name, image, ...flags) {
  const patch = JSON.stringify({ spec: { source: { kustomize: { images: [image] } } } });
  return kubectl(['patch', 'application', name, '-n', argocd, '--type=merge', '-p', patch, ...flags]);
}

/** It tries again, since on a loaded machine the webhook runs out of time, and then lets the edit pass. */
const refusalOf = (name, image) =>
  until('the edit is refused', () => setImage(name, image, '--dry-run=server').then(() => '', String));

/** Redis with the overlap, and two clients. While the file `hold` exists, no new client becomes ready. */
async function newCache(context) {
  const namespace = await newNamespace(context);
  const address = await redis.prepareCache(namespace, 'first-password', { annotations: { 'lockstep/rotate': 'true' } });
  const clients = ['api', 'web'].map((name) => redis.redisClient(name, namespace, address));
  for (const { spec } of clients) {
    const exec = { command: ['test', '!', '-e', '/pings/hold'] };
    spec.template.spec.containers[0].startupProbe = {
      exec,
      periodSeconds: 2,
      timeoutSeconds: 30,
      failureThreshold: 999,
    };
  }
  await apply([redis.redisServer({ annotations: { 'lockstep/overlap': 'redis' } }), ...clients], namespace);
  for (const name of ['cache', 'api', 'web']) await redis.untilReady(namespace, name);
  await redis.untilServed(namespace, ['api', 'web']);
  const { leader } = await replicasOf(home, 'rotate');
  await until('the controller is ready', async () => (await fetch(`http://${leader.status.podIP}:9090/readyz`)).ok);
  return { namespace, hold: `${clients[0].spec.template.spec.volumes[0].hostPath.path}/hold` };
}

async function expectRotatedOnce(namespace) {
  await until('the server has restarted', async () => (await redis.restarts(namespace)).cache > 0);
  await until('nothing more is owed', async () => {
    const { leader } = await replicasOf(home, 'rotate');
    const metrics = await (await fetch(`http://${leader.status.podIP}:9090/metrics`)).text();
    return /^lockstep_leader 1/m.test(metrics) && !/^lockstep_restarts_pending\S* [1-9]/m.test(metrics);
  });
  await redis.untilReady(namespace, 'cache');
  await redis.untilServed(namespace, ['api', 'web']);
  expect(await redis.restarts(namespace)).toEqual({ api: 1, web: 1, cache: 1 });
  expect(redis.wrongPasswords(namespace)).toBe(0);
}

describe('in normal work', () => {
  test.concurrent('the Redis password rotates with the overlap, and no login fails', async (context) => {
    const { namespace } = await newCache(context);
    await redis.setPassword(namespace, 'second-password');
    await expectRotatedOnce(namespace);
  });

  test.concurrent('polling turns a pushed tag into a commit', async (context) => {
    const shop = await newShop(context, 'polled', { helm: true });
    await shop.untilCommitted('1.0.1');
    await shop.push('1.1.0');
    await shop.untilCommitted('1.1.0');
    expect((await shop.commits()).map(({ author }) => author.name)).toEqual(['Operator', 'Image Robot', 'Image Robot']);
  });

  test.concurrent("nothing is written to a repository outside the Application's project", async (context) => {
    const other = await newRepository(newCheckout({ 'README.md': "Another team's" }));
    const spec = { project: unique('team') };
    await install(project(spec.project, ['*', `!${other.url}`]));
    const shop = await newShop(context, 'polled', { settings: { 'git-repository': other.url }, spec });
    const fieldSelector = `involvedObject.name=${shop.name},type=Warning`;
    await until('its owner is told', async () => {
      const events = await admin.list(resource('v1', 'Event'), { namespace: argocd, fieldSelector });
      return events.some(({ message }) => message.includes(spec.project) && message.includes(other.url));
    });
    expect(forge.requests.filter(({ url }) => url.startsWith(other.path))).toEqual([]);
    expect([(await other.commits()).length, (await shop.commits()).length]).toEqual([1, 1]);
  });

  test.concurrent('a mistyped tag is refused, and admitted while the registry is down', async (context) => {
    const name = unique('typo');
    const image = `${fragile.host}/${name}`;
    await pushImage(`${REGISTRY}/${name}:1.4.2`);
    const { url } = await newRepository(newCheckout(kustomized('app', { api: `${image}:1.4.2` })));
    await install(application(name, { repoURL: url }, { namespace: argocd }));
    const refusal = await refusalOf(name, `${image}:1.4.20`);
    expect(refusal).toMatch(/denied the request.*1\.4\.20 does not exist.*Did you mean 1\.4\.2\?/s);

    const { intercept } = fragile;
    context.onTestFinished(() => void (fragile.intercept = intercept));
    fragile.intercept = () => Promise.reject(new Error('down'));
    await setImage(name, `${image}:1.4.20`);
    expect((await admin.get(APPLICATIONS, { namespace: argocd, name })).spec.source.kustomize.images).toEqual([
      `${image}:1.4.20`,
    ]);
  });

  test.concurrent("the PreSync Job fails for a registry move that the cluster's policy refuses", async (context) => {
    const namespace = await newNamespace(context);
    const [approved, moved] = ['approved', 'moved'].map((path) => `${LAB}:5000/${namespace}/${path}`);
    await Promise.all(
      [`${approved}/cache:1`, `${moved}/cache:1`, `${approved}/web:1`, `${approved}/web:2`].map((image) =>
        pushImage(image),
      ),
    );
    const pod = { schedulerName: 'none' };
    const release = (cache, web) => [
      deployment('cache', `${cache}/cache:1`, { pod }),
      service('cache', { port: 6379 }),
      deployment('web', `${approved}/web:${web}`, {
        pod,
        container: { env: [{ name: 'CACHE', value: 'cache:6379' }] },
      }),
    ];
    await apply(release(approved, 1), namespace);
    await allowOnly(namespace, approved);
    const checkout = newCheckout({ 'app/kustomization.yaml': { resources: ['all.yaml'] } });
    const [bad, good] = [moved, approved].map((cache) => commitFiles(checkout, { 'app/all.yaml': release(cache, 2) }));
    const { url } = await newRepository(checkout);

    const [refused, passed] = await Promise.all(
      [bad, good].map((revision) => presync({ home, argocd }, url, revision, namespace)),
    );
    expect(refused).toEqual({
      status: 1,
      log: expect.stringMatching(/policy-denied[^]*split-upgrade|split-upgrade[^]*policy-denied/),
    });
    expect(passed).toMatchObject({ status: 0 });
  });
});

// By itself, so that the latency that it reports is the product's.
test('a webhook brings a commit long before the next poll, also through a standby', async (context) => {
  const shop = await newShop(context, 'hooked');
  await shop.untilCommitted('1.0.1');
  const { standby } = await replicasOf(home, 'update-hooked');
  const ways = { '1.1.0': await webhookService(), '1.2.0': `${standby.status.podIP}:8082` };
  expect(await announce(shop, '1.1.0', ways['1.1.0'], 'another secret')).toBe(401);
  for (const [tag, address] of Object.entries(ways)) {
    await shop.push(tag);
    const began = Date.now();
    expect(await announce(shop, tag, address)).toBeLessThan(300);
    await shop.untilCommitted(tag);
    await context.annotate(`${tag} was in git ${Date.now() - began} ms after its webhook`);
  }
  expect(await shop.commits()).toHaveLength(4);
});

describe('when the leader is killed', () => {
  test.concurrent(
    'a push that never arrived is made, and one that was never answered is not made again',
    async (context) => {
      const shops = await Promise.all([newShop(context, 'hooked'), newShop(context, 'hooked')]);
      await Promise.all(shops.map((shop) => shop.untilCommitted('1.0.1')));
      const [lost, unanswered] = shops;
      const caught = new Set();
      forge.intercept = async ({ url }, pass) => {
        const shop = shops.find(({ path }) => url === `${path}/git-receive-pack`);
        if (!shop || caught.has(shop)) return pass();
        if (shop === unanswered) await pass();
        caught.add(shop);
        return new Promise(() => undefined);
      };
      const release = async (tag) => {
        for (const shop of shops) {
          await shop.push(tag);
          await announce(shop, tag, await webhookService());
        }
      };

      await release('1.1.0');
      await until('both pushes are under way', () => caught.size === 2);
      expect([(await lost.commits()).length, (await unanswered.commits()).length]).toEqual([2, 3]);
      await killLeader(home, 'update-hooked');
      await lost.untilCommitted('1.1.0');

      await release('1.2.0');
      for (const shop of shops) {
        await shop.untilCommitted('1.2.0');
        const tags = (await shop.commits()).slice(1).map(({ message }) =>
          message
            .match(/\b1\.\d\.\d\b/g)
            .sort()
            .at(-1),
        );
        expect(tags).toEqual(['1.0.1', '1.1.0', '1.2.0']);
      }
    },
  );

  test.concurrent('a rotation goes on from where it was', async (context) => {
    const { namespace, hold } = await newCache(context);
    writeFileSync(hold, '');
    await redis.setPassword(namespace, 'second-password');
    await until('a client is restarting', async () => (await redis.restarts(namespace)).api > 0);
    await killLeader(home, 'rotate');
    expect((await redis.restarts(namespace)).cache).toBe(0);
    rmSync(hold);
    await expectRotatedOnce(namespace);
  });
});

test('the image has a named user, an init and its tools, and a read-only root', async () => {
  const script =
    'id -un; cat /proc/1/comm; ssh -G git.example >/dev/null && gpg --version >/dev/null && touch /opt/a 2>&1 || :';
  const output = await kubectl(['exec', 'deployment/lockstep-admission', '-n', home, '--', 'sh', '-c', script]);
  expect(output).toMatch(/^lockstep\ntini\n.*Read-only file system/);
});

test('after an upgrade to a single namespace, its narrower rights do', async (context) => {
  argocd = home;
  await setUpArgo();
  await upgradeChart(home, { singleNamespace: true, pods: { replicas: 1 }, update: { shards: [] } });
  const shop = await newShop(context, 'none');
  await shop.untilCommitted('1.0.1');
  expect(await refusalOf(shop.name, `${shop.image}:1.0.10`)).toContain('1.0.10 does not exist');
});
