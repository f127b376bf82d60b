import { expect, test } from 'vitest';
import { connect } from '../../src/kube/client.js';
import { recordEvent } from '../../src/kube/events.js';
import { CONFIG_MAPS, DEPLOYMENTS, EVENTS, resource, SECRETS } from '../../src/kube/resources.js';
import { admin, kubeconfigWithRights, newNamespace } from '../support/cluster.js';
import { configMap, secret } from '../support/objects.js';

test('objects are created, patched, replaced and deleted', async () => {
  const namespace = await newNamespace();
  const address = { namespace, name: 'settings' };
  const created = await admin.create(CONFIG_MAPS, { namespace }, configMap('settings', { a: '1' }));
  expect((await admin.patch(CONFIG_MAPS, address, { data: { b: '2' } })).data).toEqual({ a: '1', b: '2' });
  await expect(admin.replace(CONFIG_MAPS, created)).rejects.toMatchObject({ status: 409 });
  expect([await admin.delete(CONFIG_MAPS, address), await admin.delete(CONFIG_MAPS, address)]).toEqual([true, false]);
  expect(await admin.get(CONFIG_MAPS, address)).toBeUndefined();
});

test('lists come in pages, and can leave the values out', async () => {
  const namespace = await newNamespace();
  for (const name of ['a', 'b', 'c']) await admin.create(SECRETS, { namespace }, secret(name, { key: 'value' }));
  const pages = [];
  for await (const { items } of admin.pages(SECRETS, { namespace, pageSize: 2, metadataOnly: true })) pages.push(items);
  expect(pages.map((items) => items.map(({ metadata }) => metadata.name))).toEqual([['a', 'b'], ['c']]);
  expect(pages[0][0]).toEqual({ apiVersion: 'v1', kind: 'Secret', metadata: expect.anything() });
});

test('a kind that is not served lists as nothing only when asked to', async () => {
  const absent = resource('absent.example/v1', 'Thing');
  expect(await admin.listIfServed(absent)).toEqual([]);
  await expect(admin.list(absent)).rejects.toMatchObject({ status: 404 });
  expect(await admin.discover('apps/v1')).toContainEqual(DEPLOYMENTS);
});

test('a missing right is named with the rule to add', async () => {
  const namespace = await newNamespace();
  const client = await connect({ kubeconfig: await kubeconfigWithRights(namespace, []) });
  await expect(client.list(DEPLOYMENTS, { namespace })).rejects.toThrow(
    `add this rule to a Role in namespace ${namespace}: {apiGroups: ["apps"], resources: ["deployments"], verbs: ["list"]}`,
  );
});

test('an Event names its object', async () => {
  const namespace = await newNamespace();
  const target = await admin.create(CONFIG_MAPS, { namespace }, configMap('settings', {}));
  await recordEvent(admin, target, { type: 'Warning', reason: 'Tested', message: 'x'.repeat(5000) });
  const [event] = await admin.list(EVENTS, { namespace, fieldSelector: 'reason=Tested' });
  expect(event).toMatchObject({ type: 'Warning', involvedObject: { uid: target.metadata.uid } });
  expect(event.message).toHaveLength(1024);
});
