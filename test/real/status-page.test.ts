// With LOCKSTEP_SCREENSHOTS=FOLDER, these tests leave pictures there. Its status.png is the manual's.
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { PODS } from '../../src/kube/resources.js';
import { tool } from '../support/cli.js';
import { admin, apply } from '../support/cluster.js';
import { AUTO, scene } from '../support/controller.js';
import {
  podsOfApp,
  prepareCache,
  redisClient,
  redisServer,
  setPassword,
  untilPodsAreOld,
  untilReady,
} from '../support/redis.js';
import { applicationWith, before, busyStatus, named, servePage, statusWith } from '../support/status.js';
import { until } from '../support/wait.js';

const executablePath = (await tool('sh', ['-c', 'command -v chromium'])).trim();
const browser = await chromium.launch({ executablePath });
afterAll(() => browser.close());

/** `page.faults` collects script errors, breaches of the content policy, and requests to anywhere else. */
async function open(url, options) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options });
  onTestFinished(() => page.close());
  page.setDefaultTimeout(110_000);
  page.faults = [];
  page.on('pageerror', (error) => page.faults.push(error.message));
  page.on('console', (message) => message.type() === 'error' && page.faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || page.faults.push(request.url()));
  await page.goto(url);
  await page.getByText('live', { exact: true }).waitFor();
  return page;
}

const textOf = async (page, selector) => (await page.locator(selector).allTextContents()).join('\n');
const shows = (page, selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

async function picture(page, name) {
  const folder = process.env.LOCKSTEP_SCREENSHOTS;
  if (!folder) return;
  await page.evaluate('scrollTo(0, 0)');
  await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

function fleet() {
  const applications = Array.from({ length: 1000 }, (_, index) =>
    applicationWith(`app-${String(index).padStart(3, '0')}`),
  );
  return statusWith({ applications });
}

describe('the status page', () => {
  test('draws images, their layers, steps, splits and fixes', async () => {
    const page = await open((await servePage(busyStatus())).url);
    await page.getByRole('button', { name: 'argocd/checkout' }).click();
    const row = page.locator('.application', { hasText: 'argocd/checkout' });
    expect(await row.locator('.version').allTextContents()).toEqual(['Running 2.4.1', 'In git 2.4.1', 'Newest 2.5.0']);
    expect(await textOf(row, '.why')).toBe('2.5.0 is held: it is not built for linux/arm64');
    expect(await textOf(row, '.layers li')).toMatch(
      /^overridden.*2\.0\.0.*values\.yaml:4\nwins.*2\.4\.1.*checkout\.yaml:5$/,
    );
    expect(await textOf(page, '.image .badge')).toBe('up to date\nheld\ndeploy pending\nfailed');
    expect(await textOf(page, '.step h4')).toBe('1Accept both values\n2Restart\n3Restart');
    expect(await textOf(page, '.workload.busy')).toMatch(/checkout.*3\/5.*Needs cache: REDIS_HOST names its Service/);
    expect(await textOf(page, '.side.bad')).toBe('Still on the old valueDeployment invoices');
    expect(await textOf(page, '.split pre')).toBe('lockstep rotate secret/db-login -n billing');
    expect(await textOf(page, '#findings .fix')).toContain('Widen the range.');
    expect(page.faults).toEqual([]);
    await page.mouse.click(0, 0);
    await picture(page, 'status');
  });

  test('follows the dark scheme, and fits a narrow window', async () => {
    const status = busyStatus();
    status.applications[0].images[0].running = [`main@sha256:${'ab'.repeat(32)}`, 'x'.repeat(128)];
    const page = await open((await servePage(status)).url, { colorScheme: 'dark' });
    await page.getByRole('button', { name: 'argocd/checkout' }).click();
    expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(15, 18, 23)');
    await picture(page, 'dark');
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(360);
    await picture(page, 'narrow');
  });

  test('shows markup in any text of the cluster as text', async () => {
    const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>\u202e';
    const fixed = new Set(['state', 'severity', 'action', 'role', 'time', 'since', 'checkedAt', 'startedAt']);
    const status = JSON.parse(JSON.stringify(busyStatus()), (key, value) =>
      typeof value === 'string' && !fixed.has(key) ? `${value}${markup}` : value,
    );
    Object.assign(status.controller, { jobs: ['update', 'rotate'], notReady: [markup], undelivered: [markup] });
    status.applications[0].images[0].pullRequest = 'javascript:document.title=1';
    status.applications[1].images[0].pullRequest = 'https://git.example/pulls/7';
    const page = await open((await servePage(status)).url);
    for (const button of await page.locator('.application .disclosure').all()) await button.click();
    for (const part of ['#notices', '#rotations', '#splits', '#findings', '.layers'])
      expect(await textOf(page, part)).toContain(markup.replace('\u202e', '\\u202e'));
    expect(await page.locator('main img, main script, #notices img').count()).toBe(0);
    expect(await page.locator('section a').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      'https://git.example/pulls/7',
    ]);
    expect([await page.title(), page.faults]).toEqual(['Lockstep', []]);
  });

  test('searches 1,000 applications by keyboard, and draws only a part of them', async () => {
    const status = fleet();
    status.applications[987] = applicationWith('app-987', '7.7.7', { state: 'held' });
    const page = await open((await servePage(status)).url);
    const rows = page.locator('.application');
    expect(await rows.count()).toBe(100);
    await page.getByRole('button', { name: 'Show more (900 left)' }).click();
    expect(await rows.count()).toBe(200);

    await page.keyboard.press('/');
    await page.keyboard.insertText('SHOP/app-987:7.7 held');
    expect(await textOf(page, '#applications h2')).toBe('Applications1 of 1000');
    const row = page.getByRole('button', { name: 'argocd/app-987' });
    await until('Tab reaches the row', async () => {
      await page.keyboard.press('Tab');
      return row.evaluate((button) => button.matches(':focus'));
    });
    await page.keyboard.press('Enter');
    expect(await textOf(page, '.details')).toContain('Project shop, checked 20 s ago');

    await page.reload();
    await shows(page, '#applications h2', '1 of 1000');
    await page.getByRole('searchbox').fill('no such thing');
    expect(await textOf(page, '#applications .empty')).toBe('Nothing matches the search.');
    await page.getByRole('searchbox').fill('');
    await page.getByRole('button', { name: 'Needs attention (1)' }).click();
    expect(await textOf(page, '.application .name')).toBe('argocd/app-987');
  });

  test('keeps the scroll position, the focus and open rows while the data changes', async () => {
    const served = await servePage(fleet());
    const page = await open(served.url);
    const row = page.getByRole('button', { name: 'argocd/app-060' });
    await row.click();
    const { y } = await row.boundingBox();
    const applications = [applicationWith('aaa'), ...served.status.applications.slice(5)];
    applications[56] = applicationWith('app-060', '2.0.0');
    served.status = { ...busyStatus(), applications };
    await shows(page, '.application', /app-060.*2\.0\.0/);
    expect(Math.abs((await row.boundingBox()).y - y)).toBeLessThan(2);
    expect(await row.evaluate((button) => [button.matches(':focus'), button.ariaExpanded])).toEqual([true, 'true']);

    // The next answer leaves out the lists, which have not changed.
    served.status.rotations[0].steps[1].workloads[1].pods.fresh = 4;
    await shows(page, '.workload', '4/5');
    expect(await textOf(page, '#applications h2')).toBe('Applications996');
  });

  test('says when it is paused, a dry run, behind, old or cut off, and recovers', async () => {
    const controller = { paused: true, dryRun: true, notReady: ['rotate: secrets cannot be watched'] };
    const applications = [{ ...applicationWith('cart'), checkedAt: before(3600) }, applicationWith('search')];
    // The system hands out no port this low, so it is still free for the second server.
    const port = 9191;
    const served = await servePage(statusWith({ controller, applications }), port);
    const page = await open(served.url);
    expect(await textOf(page, '.notice > b')).toBe(
      'This may be out of date. \nSome data is old. \nPaused. \nDry run. ',
    );
    expect(await textOf(page, '.application .title')).toBe('argocd/cartchecked 60 min ago\nargocd/search');
    expect(await textOf(page, '#findings .empty')).toBe('None known yet.');
    served.close();
    await shows(page, '.notice', /Connection lost\. What you see is from .*2031/);
    expect(await page.locator('.application').count()).toBe(2);
    await picture(page, 'notices');

    await servePage(statusWith(), port);
    await shows(page, '#findings', 'No findings.');
    expect(await page.locator('.notice').count()).toBe(0);
  });

  test('shows a real rotation step by step, the split that it leaves, and a standby', async (context) => {
    const here = await scene(context);
    const { namespace } = here;
    const address = await prepareCache(namespace, 'first-password');
    const api = redisClient('api', namespace, address, { annotations: AUTO });
    const server = redisServer({ annotations: { ...AUTO, 'lockstep/overlap': 'redis' } });
    await apply([server, api, redisClient('forgotten', namespace, address)], namespace);
    const start = (POD_NAME) =>
      here.start(['--leader-election=true', '--lease-duration=5m', '--status-listen=127.0.0.1:0'], {
        env: { POD_NAME },
      });
    const urlOf = async (controller) => `http://${(await controller.untilLogged('serving the status page')).listen}/`;
    const leader = await start('first-pod');
    const standby = await open(await urlOf(await start('second-pod')));
    await shows(standby, '.notice', `kubectl port-forward -n ${namespace} pod/first-pod`);
    expect(await textOf(standby, 'main')).toBe('');
    const page = await open(await urlOf(leader));
    await shows(page, '#rotations', 'No restart is owed.');

    for (const name of ['cache', 'api', 'forgotten']) await untilReady(namespace, name);
    await untilPodsAreOld(namespace);
    // The new pod is not available until the test says so.
    await here.patch('api', { spec: { minReadySeconds: 500 } });
    await setPassword(namespace, 'second-password');
    await shows(page, '.workload.busy', /Deployment api.*1\/1/);
    expect(await page.locator('.step').allTextContents()).toEqual([
      expect.stringMatching(/^1Accept both valuesDeployment cachedone/),
      expect.stringMatching(/^2RestartDeployment apirunning.*Needs cache: /),
      expect.stringMatching(/^3RestartDeployment cachewaiting.*Deployment api must finish first/),
    ]);
    await shows(page, '.side.bad', 'Deployment forgotten');
    await picture(page, 'real');

    const json = await (await fetch(`${await urlOf(leader)}status.json`)).text();
    expect(JSON.parse(json).findings).toMatchObject([
      { code: 'value-split', subject: named('Secret', namespace, 'cache-auth') },
    ]);
    for (const value of ['first-password', 'second-password']) {
      expect(json).not.toContain(value);
      expect(json).not.toContain(Buffer.from(value).toString('base64'));
    }

    const [{ metadata }] = await podsOfApp(namespace, 'forgotten');
    await admin.delete(PODS, { namespace, name: metadata.name });
    await here.patch('api', { spec: { minReadySeconds: 0 } });
    await shows(page, '.rotation h3', /^doneSecret/);
    expect(await textOf(page, '.step .badge')).toBe('done\ndone\ndone');
    await page.locator('#splits').waitFor({ state: 'detached' });
    expect(page.faults).toEqual([]);
  });
});
