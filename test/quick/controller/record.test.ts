import { randomBytes, randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { KubeError } from '../../../src/kube/errors.js';
import { firstHistory, viewOf } from '../../../src/rotate/controller/sources.js';
import { beginHistory, extendHistory, isHistory, judgeRead } from '../../../src/rotate/record/history.js';
import { DigestKey } from '../../../src/rotate/record/key.js';
import { isPending } from '../../../src/rotate/record/pending.js';
import { Shards } from '../../../src/rotate/record/shards.js';
import { readingsOf } from '../../../src/rotate/stale/judge.js';
import { secret, secretVariable } from '../../support/objects.js';
import { evidence, liveSecret, owner, podOf, reader, time } from '../../support/running.js';

const values = (fields) => new Map(Object.entries(fields));
const second = (count) => count * 1000;

function historyOf(first, ...changes) {
  return changes.reduce(
    (history, [seen, fields, guess]) =>
      extendHistory(history, fields && values(fields), { seen: second(seen), guess: guess && second(guess) }),
    beginHistory(values(first), second(100), second(50), () => second(50)),
  );
}

describe('a read', () => {
  const changed = historyOf({ a: 'A', b: 'x' }, [200, { a: 'B', b: 'x' }]);
  const back = historyOf({ a: 'A' }, [200, { a: 'B' }], [300, { a: 'A' }]);
  const unwatched = historyOf({ a: 'A' }, [300, { a: 'B' }, 200]);
  const many = historyOf({ a: 'A' }, ...['B', 'C', 'D', 'A'].map((a, index) => [200 + 10 * index, { a }]));
  test.each([
    ['before a change', changed, 'a', 150, 'stale, proven'],
    ['after it', changed, 'a', 203, 'fresh, proven'],
    ['in a near tie', changed, 'a', 201, 'unknown'],
    ['of another key', changed, 'b', 150, 'fresh, proven'],
    ['of every key', changed, undefined, 150, 'stale, proven'],
    ['before the record began, after the last write', changed, 'b', 70, 'fresh'],
    ['before the record began, and before the last write', changed, 'b', 10, 'stale'],
    ['in a near tie with that write', changed, 'b', 48, undefined],
    ['of a key that was never seen', changed, 'c', 10, undefined],
    ['before a value changed and changed back', back, 'a', 150, 'fresh, proven'],
    ['in between', back, 'a', 250, 'stale, proven'],
    ['before an unwatched change', unwatched, 'a', 150, 'stale'],
    ['after its estimated time', unwatched, 'a', 250, 'fresh'],
    ['after it was seen', unwatched, 'a', 350, 'fresh, proven'],
    ['before the versions that are kept', many, 'a', 150, 'stale'],
    ['before a key was removed', historyOf({ a: 'A', b: 'x' }, [200, { b: 'x' }]), undefined, 150, 'stale, proven'],
    [
      'while the source was missing',
      historyOf({ a: 'A' }, [200, undefined], [300, { a: 'A' }]),
      'a',
      250,
      'stale, proven',
    ],
  ])('%s', (_, history, key, readAt, expected) => {
    const proof = judgeRead(history, key, second(readAt));
    expect(proof && proof.verdict + (proof.proven ? ', proven' : '')).toBe(expected);
  });
});

test("a record that began after a split keeps each key's estimate, when a later edit has moved the timestamps", () => {
  const written = (...owners) => liveSecret(owners, { auth: 'new-value', user: 'shop' });
  const view = viewOf(written(owner(10, ['user']), owner(100)), new DigestKey(), []);
  const history = firstHistory({ ...view, seenAt: Date.parse(time(200)) });
  const known = evidence([written(owner(300, ['user']), owner(300))], (_, key, at) => judgeRead(history, key, at));
  const api = reader('api', { container: { env: ['auth', 'user'].map((key) => secretVariable(key, 'pw', key)) } });
  const verdicts = (started) => readingsOf(podOf(api, started), known).map((one) => `${one.verdict}, ${one.basis}`);
  expect([50, 150].map(verdicts)).toEqual([
    ['stale, estimated', 'fresh, estimated'],
    ['fresh, estimated', 'fresh, estimated'],
  ]);
});

test('a source whose keys come and go does not grow its history', () => {
  const changes = Array.from({ length: 100 }, (_, index) => [200 + index, { [`key-${index}`]: 'A' }]);
  expect(historyOf({}, ...changes).keys).toHaveLength(17);
});

test('a digest depends on the key and on where the value is', () => {
  const [key, source] = [new DigestKey(), secret('pw', { a: 'same', b: 'same' })];
  const all = [key.digestsOf(source), key.digestsOf(secret('other', { a: 'same' })), new DigestKey().digestsOf(source)];
  expect(new Set(all.flatMap((digests) => [...digests.values()])).size).toBe(5);
  expect(key.digestsOf(source)).toEqual(all[0]);
});

function store() {
  const stored = new Map();
  const write = async (object) => {
    const { name, resourceVersion } = object.metadata;
    if (stored.get(name)?.metadata.resourceVersion !== resourceVersion) throw new KubeError(409, 'conflict');
    stored.set(name, { ...object, metadata: { ...object.metadata, resourceVersion: randomUUID() } });
    return stored.get(name);
  };
  const client = {
    create: (_, __, object) => write(object),
    replace: (_, object) => write(object),
    get: async (_, { name }) => stored.get(name),
  };
  const open = (isEntry, part = 'values') => {
    const shards = new Shards({ namespace: 'home', instance: 'lockstep', part, keyId: 'id', isEntry });
    for (const object of stored.values()) if (object.metadata.name.includes(part)) shards.load(object);
    return shards;
  };
  return { stored, client, open };
}

test('10,000 workloads in one namespace fit, each with two sources and a restart pending', async () => {
  const { stored, client, open } = store();
  const [histories, restarts] = [open(isHistory), open(isPending, 'restarts')];
  const pool = randomBytes(2_000_000).toString('base64url');
  let used = 0;
  const noise = (length) => pool.slice(used, (used += length));
  for (let index = 0; index < 10_000; index++) {
    const name = `application-${noise(8)}`;
    for (const kind of ['Secret', 'ConfigMap']) {
      histories.set(
        `shop/${kind}/${name}`,
        beginHistory(values({ user: noise(12), password: noise(12), url: noise(12) }), 1.7e12 + used),
      );
    }
    const causes = [
      { kind: 'Secret', namespace: 'shop', name, tool: 'lockstep', keys: [['password', noise(12), noise(12)]] },
    ];
    const pods = [noise(10), noise(10), noise(10)];
    restarts.set(`shop/Deployment/${name}`, {
      uid: noise(36),
      causes,
      pods,
      original: pods,
      first: used,
      last: used,
      changedAt: used,
      overtaken: 0,
    });
  }
  for (const shards of [histories, restarts]) await shards.prepareSave()(client);
  expect(Math.max(...[...stored.values()].map((object) => JSON.stringify(object).length))).toBeLessThan(2 ** 20 / 8);
  expect([open(isHistory).within('shop').length, open(isPending, 'restarts').within('shop').length]).toEqual([
    20_000, 10_000,
  ]);
});

test("a save that meets another's write keeps both at the next try", async () => {
  const { client, open } = store();
  const [one, other] = [open(Number.isInteger), open(Number.isInteger)];
  for (let index = 0; index < 50; index++)
    [one, other].forEach((shards, side) => shards.set(`side-${side}/${index}`, index));
  await one.prepareSave()(client);
  await expect(other.prepareSave()(client)).rejects.toThrow('conflict');
  await other.prepareSave()(client);
  expect([0, 1].map((side) => open(Number.isInteger).within(`side-${side}`).length)).toEqual([50, 50]);
});

test('what is set during a save is left for the next, and a shard of the wrong shape counts as damaged', async () => {
  const { client, open } = store();
  const shards = open(Number.isInteger);
  shards.set('shop/a', 1);
  const save = shards.prepareSave();
  shards.set('shop/a', 2);
  await save(client);
  expect(open(Number.isInteger).get('shop/a')).toBe(1);
  await shards.prepareSave()(client);
  expect(open(Number.isInteger).get('shop/a')).toBe(2);
  expect(open(isHistory).faults).toMatchObject([{ reason: 'damaged' }]);
});
