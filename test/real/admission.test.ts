import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CertificateKeeper } from '../../src/admission/certificates/keeper.js';
import { EVENTS, SECRETS } from '../../src/kube/resources.js';
import { SILENT } from '../../src/system/log.js';
import { accountWith, documented, install, installArgoKinds, kindOf, wholeFile } from '../support/admission-lab.js';
import { application, chartFiles } from '../support/applications.js';
import { start, startLockstep } from '../support/cli.js';
import { admin, newNamespace, REGISTRY } from '../support/cluster.js';
import { newRemote, serveGit } from '../support/git.js';
import { serve } from '../support/http.js';
import { pushImage } from '../support/images.js';
import { deployment, object, secret, toYaml } from '../support/objects.js';
import { until } from '../support/wait.js';

const LAB = '10.244.0.1';
const [DOCUMENTED] = documented('Configuration');
const CONFIGURATIONS = kindOf(DOCUMENTED);
const argocd = await installArgoKinds();
const own = await newNamespace(wholeFile);
const SHOP = `${REGISTRY}/${own}/shop`;

/** The manual's configuration, for this file's namespace only. */
function configuration(name, clientConfig, namespace = argocd) {
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const webhooks = DOCUMENTED.webhooks.map((one) => ({
    ...one,
    namespaceSelector,
    timeoutSeconds: 30,
    ...(clientConfig && { clientConfig }),
  }));
  return { ...DOCUMENTED, metadata: { name }, webhooks };
}

const bundlesOf = async (name) =>
  (await admin.get(CONFIGURATIONS, { name })).webhooks.map(({ clientConfig }) => atob(clientConfig.caBundle ?? ''));

describe('the API server calls the command', () => {
  const replicas = [];
  let git;
  afterAll(() => Promise.all(replicas.map(({ child, ended }) => (child.kill('SIGKILL'), ended))));

  const logged = ({ stderr }, message) =>
    stderr
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.includes(`"message":"${message}"`))
      .map((line) => JSON.parse(line));
  const get = async (replica, path) => fetch(`http://${logged(replica, 'started')[0].listen}${path}`);
  const pointAt = (replica) => ({
    url: `https://${logged(replica, 'the admission webhook listens')[0].listen}/validate`,
  });
  const app = (name, source) => application(name, { repoURL: git.url, ...source }, { namespace: argocd });
  const kustomized = (image, name = 'shop') => app(name, { path: 'plain', kustomize: { images: [image] } });
  const charted = (tag, path = 'chart') =>
    app('chart', { path, helm: { parameters: [{ name: 'image.tag', value: tag }] } });

  const kubectlApply = (one, ...flags) =>
    start('kubectl', ['apply', '--server-side', '--validate=false', '-f', '-', ...flags], { input: toYaml(one) }).ended;
  const tried = (one, ...flags) => kubectlApply(one, '--dry-run=server', ...flags);
  /** A request may run out of time on a loaded machine, and then passes. So this asks until the answer is the one wanted. */
  const answers = (one, status, pattern, ...flags) => {
    return until(`the answer is ${status} ${pattern}`, async () => {
      const result = await tried(one, ...flags);
      if (result.status !== status || !pattern.test(result.stderr))
        throw new Error(`${result.status} ${result.stderr}`);
      return true;
    });
  };

  beforeAll(async () => {
    await Promise.all(['1.4.1', '1.4.2', 'v3.0.0'].map((tag) => pushImage(`${SHOP}:${tag}`)));
    const values = {
      image: { repository: SHOP, tag: '1.4.1' },
      sidecar: { image: { repository: SHOP, tag: '1.4.1' } },
    };
    const prefixing = chartFiles('prefixing', values);
    prefixing['prefixing/templates/deployment.yaml'] = prefixing['prefixing/templates/deployment.yaml'].replace(
      '}}:{{',
      '}}:v{{',
    );
    const remote = newRemote({
      'plain/kustomization.yaml': { resources: ['shop.yaml'] },
      'plain/shop.yaml': deployment('shop', `${SHOP}:1.4.1`),
      'plain/.argocd-source-hidden.yaml': { kustomize: { images: [`${SHOP}:1.4.1`] } },
      ...chartFiles('chart', values),
      ...prefixing,
    });
    git = await serveGit(remote, { login: 'argo:secret-of-argo' });
    const labels = { 'argocd.argoproj.io/secret-type': 'repository' };
    await install(
      secret('repo', { url: git.url, username: 'argo', password: 'secret-of-argo' }, { namespace: argocd, labels }),
    );

    const env = { KUBECONFIG: await accountWith(documented('Rights'), { own, argocd }), POD_NAMESPACE: own };
    const flags = [
      '--jobs=admission',
      '--listen=127.0.0.1:0',
      `--admission-listen=${LAB}:0`,
      '--log-level=debug',
      '--admission-timeout=1m',
    ];
    const names = [`--admission-configuration=${own}`, `--argocd-namespace=${argocd}`];
    replicas.push(...[1, 2].map(() => startLockstep(['controller', ...flags, ...names], { env })));
    const reason = await until('it says what it lacks', async () =>
      /.*there is no Validating.*/.exec(await (await get(replicas[0], '/readyz')).text()),
    );
    expect(reason[0]).toContain(own);
    await install(configuration(own, pointAt(replicas[0])));
    for (const replica of replicas) await until('it is ready', async () => (await get(replica, '/readyz')).ok);
    await answers(kustomized(`${SHOP}:typo`), 1, /denied the request/);
  });

  test.concurrent('a mistyped tag is refused with the nearest, and accepted once it is pushed', async () => {
    await answers(kustomized(`${SHOP}:1.4.22`), 1, /1\.4\.22 does not exist.*Did you mean 1\.4\.2/);
    await pushImage(`${SHOP}:1.4.22`);
    expect(await tried(kustomized(`${SHOP}:1.4.22`))).toMatchObject({ status: 0 });
  });

  test.concurrent("a bare Helm tag is judged as the private repository's chart renders it", async () => {
    await answers(charted('1.4.11'), 1, /shop:1\.4\.11 does not exist/);
    await answers(charted('3.0.0', 'prefixing'), 0, /^$/);
    await answers(charted('3.0.1', 'prefixing'), 1, /shop:v3\.0\.1 does not exist/);
    const unused = app('chart', { path: 'chart', helm: { valuesObject: { sidecar: { image: { tag: 'gone' } } } } });
    await answers(unused, 0, /Warning: .*does not use it now/);
  });

  test.concurrent('an ApplicationSet and a workload are refused too', async () => {
    const template = { metadata: { name: 'shop-{{tag}}' }, spec: kustomized(`${SHOP}:{{tag}}`).spec };
    const spec = { generators: [{ list: { elements: [{ tag: '1.4.2' }, { tag: '9' }] } }], template };
    await answers(
      object('argoproj.io/v1alpha1', 'ApplicationSet', 'shops', { namespace: argocd, spec }),
      1,
      /shop:9 does not exist/,
    );
    await answers(
      deployment('shop', `${SHOP}:9`, { namespace: argocd }),
      1,
      /workloads.lockstep.dev.*shop:9 does not exist/,
    );
  });

  test.concurrent("the console is refused, and Argo CD's controller is only warned", async () => {
    const as = (name) => [`--as=system:serviceaccount:${argocd}:${name}`, '--as-group=system:masters'];
    await answers(kustomized(`${SHOP}:9`), 1, /denied/, ...as('argocd-server'));
    await answers(
      kustomized(`${SHOP}:9`),
      0,
      /Warning: .*shop:9 does not exist/,
      ...as('argocd-application-controller'),
    );
  });

  test.concurrent('an edit passes while the registry is down', async () => {
    const down = await serve((_, response) => response.destroy());
    down.server.on('connection', (socket) => socket.destroy());
    await answers(kustomized(`${SHOP}=${down.host}/shop:9`), 0, /Warning: .*could not be checked/);
  });

  test('a hidden edit names the file, in a warning and an Event, and a status write is not sent', async () => {
    const hidden = kustomized(`${SHOP}:1.4.2`, 'hidden');
    await answers(hidden, 0, /Warning: .*has no effect: plain\/\.argocd-source-hidden\.yaml/);
    await admin.create(kindOf(hidden), { namespace: argocd }, hidden);
    const events = () => admin.list(EVENTS, { namespace: argocd, fieldSelector: 'reason=AdmissionWarning' });
    expect(await until('there is an Event', async () => (await events())[0])).toMatchObject({
      involvedObject: { name: 'hidden' },
    });

    const patch = (body) => admin.patch(kindOf(hidden), hidden.metadata, body);
    await patch({ status: { health: { status: 'Healthy' } } });
    await patch({ operation: { sync: {} } });
    await patch({ spec: { source: { kustomize: { images: [`${SHOP}:v3.0.0`] } } } });
    const stored = () => logged(replicas[0], 'reviewed a request').filter(({ dryRun }) => !dryRun);
    await until('the edit was reviewed', () => stored().filter(({ result }) => result === 'warned').length === 2);
    expect(stored()).toHaveLength(2);
  });

  test('an upgrade that clears the caBundle is mended, and the other replica serves the same certificate', async () => {
    const before = await bundlesOf(own);
    const { metadata } = await admin.get(CONFIGURATIONS, { name: own });
    await admin.replace(CONFIGURATIONS, { ...configuration(own, pointAt(replicas[1])), metadata });
    await until(
      'the second replica refuses',
      async () =>
        (await tried(kustomized(`${SHOP}:9`))).status === 1 && logged(replicas[1], 'reviewed a request').length > 0,
    );
    expect(await bundlesOf(own)).toEqual(before);
    expect(replicas.flatMap((replica) => logged(replica, 'stored the certificates'))).toHaveLength(1);
    expect(await (await get(replicas[1], '/metrics')).text()).toMatch(
      /^lockstep_admission_requests_total\{kind="Application",result="refused"/m,
    );
  });

  test('an edit passes when Lockstep is down, and nothing secret was logged', async () => {
    for (const { child, ended } of replicas) {
      child.kill('SIGTERM');
      expect(await ended).toMatchObject({ status: 0, stderr: expect.not.stringMatching(/secret-of-argo|PRIVATE KEY/) });
    }
    expect(await tried(kustomized(`${SHOP}:9`))).toMatchObject({ status: 0, stderr: '' });
  });
});

describe('its own certificate', () => {
  const DAY = 86_400_000;
  const certificatesIn = (bundle) =>
    bundle.match(/-----BEGIN[^]+?END CERTIFICATE-----/g).map((pem) => new X509Certificate(pem));

  async function scene(name) {
    await install(configuration(name, undefined, 'no-such-namespace'));
    const here = { now: Date.now(), address: { namespace: own, name } };
    here.newReplica = () => {
      const keeper = new CertificateKeeper(
        admin,
        own,
        { secret: name, configuration: name, lifetime: 90 * DAY },
        SILENT,
        () => here.now,
      );
      return async () => {
        let served;
        await keeper.reconcile(({ cert }) => (served = new X509Certificate(cert)));
        // Whatever a replica serves, the API server trusts.
        for (const bundle of await bundlesOf(name))
          expect(certificatesIn(bundle).some((ca) => served.verify(ca.publicKey))).toBe(true);
        return served;
      };
    };
    here.authorities = async () => certificatesIn((await bundlesOf(name))[0]).length;
    return here;
  }

  test('replicas that start together agree, and renew with overlapping CAs', async () => {
    const here = await scene(`${own}-renewed`);
    const replicas = [1, 2, 3].map(here.newReplica);
    const served = async () => [
      ...new Set((await Promise.all(replicas.map((look) => look()))).map((one) => one.fingerprint)),
    ];
    const first = await served();
    expect(first).toHaveLength(1);
    expect((await replicas[0]()).subjectAltName).toBe('DNS:lockstep-admission.lockstep.svc');

    here.now += 59 * DAY;
    expect([await served(), await here.authorities()]).toEqual([first, 1]);
    here.now += 2 * DAY;
    expect([await served(), await here.authorities()]).toEqual([first, 2]);
    here.now += 61_000;
    const second = await served();
    expect(second).toHaveLength(1);
    expect(second).not.toEqual(first);
    here.now += 30 * DAY;
    expect([await served(), await here.authorities()]).toEqual([second, 1]);
  });

  test("an empty, damaged or deleted Secret is filled, and a newer format's is left alone", async () => {
    const here = await scene(`${own}-mended`);
    const look = here.newReplica();
    const write = (text) => admin.patch(SECRETS, here.address, { stringData: { 'certificates.json': text } });
    await install(secret(here.address.name, {}, { namespace: own }));
    const seen = [await look()];
    await write('{"version":1,"generations":[{"cert":"x"}]}');
    seen.push(await look());
    await admin.delete(SECRETS, here.address);
    seen.push(await look());
    expect(new Set(seen.map(({ fingerprint }) => fingerprint)).size).toBe(3);
    await write('{"version":2}');
    await expect(look()).rejects.toThrow('has format 2');
  });
});
