import { describe, expect, test } from 'vitest';
import { needsGraph } from '../../../src/workloads/graph.js';
import { configMap, deployment, object, secret, secretVariable, service } from '../../support/objects.js';

const namespace = 'shop';
const app = (name, container = {}, rest = {}) => deployment(name, 'app:1', { namespace, container, ...rest });
const edges = (...objects) =>
  needsGraph(objects).needs.map(
    ({ client, server, via }) => `${client.object.metadata.name} ${server.object.metadata.name} ${via}`,
  );

describe('a named Service', () => {
  const front = service('cache', { namespace, port: 6379 });
  front.spec.clusterIP = '10.96.0.50';
  const cache = [app('cache'), front];
  const variable = (name, value) => ({ env: [{ name, value }] });

  test.for([
    variable('ANY', 'cache:6379'),
    variable('ANY', 'redis://user:pw@cache/0'),
    variable('ANY', 'http://cache'),
    variable('ANY', 'cache.shop'),
    variable('ANY', 'cache-0.cache.shop.svc.cluster.local.'),
    variable('ANY', '10.96.0.50'),
    variable('REDIS_HOST', 'cache'),
    variable('BROKERS', 'other, cache'),
    { args: ['-h', 'cache'] },
    { args: ['--to=$(CACHE_SERVICE_HOST)'] },
    { ...variable('NAME', 'cache'), args: ['--to', '$(NAME):6379'] },
  ])('is found in %j', (container) => {
    expect(edges(app('api', container), ...cache)).toEqual(['api cache service']);
  });

  test.for([
    variable('MODE', 'cache'),
    variable('OTEL_SERVICE_NAME', 'cache'),
    variable('REDIS_HOST', 'cache.example.com'),
    variable('REDIS_HOST', 'cache.elsewhere.svc'),
    variable('REDIS_HOST', 'cache-two'),
    variable('IMAGE', 'cache:17'),
    variable('FOLDER', '/var/cache:6379'),
    variable('URL', 'cache://other'),
    { args: ['clear', 'cache'] },
  ])('is not found in %j', (container) => {
    expect(edges(app('api', container), ...cache)).toEqual([]);
  });

  test('is found in a mounted key, and in no other', () => {
    const config = configMap('config', { used: 'redis:\n  host: "cache"\n', unused: 'url: http://api' }, { namespace });
    const mounting = (name, subPath) =>
      app(
        name,
        { volumeMounts: [{ name: 'v', mountPath: '/v', subPath }] },
        { pod: { volumes: [{ name: 'v', configMap: { name: 'config' } }] } },
      );
    expect(edges(mounting('api', 'used'), mounting('other', 'unused'), config, ...cache)).toEqual([
      'api cache service',
    ]);
  });

  test('is found in a Secret, whose value the evidence does not quote', () => {
    const url = secret('url', { url: 'redis://:hunter2@cache' }, { namespace });
    const [{ evidence }] = needsGraph([
      app('api', { env: [secretVariable('URL', 'url', 'url')] }),
      url,
      ...cache,
    ]).needs;
    expect(evidence).toBe('its variable URL (from Secret url) names Service cache');
  });

  test('in another namespace needs that namespace', () => {
    const outsider = (value) => app('api', variable('REDIS_HOST', value), { namespace: 'other' });
    expect([edges(outsider('cache'), ...cache), edges(outsider('cache.shop'), ...cache)]).toEqual([
      [],
      ['api cache service'],
    ]);
  });
});

describe('a NetworkPolicy', () => {
  const pods = (name) => ({ podSelector: { matchLabels: { app: name } } });
  const policy = (spec) => object('networking.k8s.io/v1', 'NetworkPolicy', 'p', { namespace, spec });
  test.for([
    [{ ...pods('db'), ingress: [{ from: [pods('api'), pods('db')] }] }, ['api db network-policy']],
    [{ ...pods('api'), egress: [{ to: [pods('db')] }] }, ['api db network-policy']],
    [{ ...pods('db'), ingress: [{}, { from: [{ podSelector: {} }, { namespaceSelector: {} }] }] }, []],
    [{ podSelector: {}, ingress: [{ from: [pods('api')] }] }, []],
    [
      { ...pods('db'), ingress: [{ from: [{ ...pods('api'), namespaceSelector: { matchLabels: { team: 'x' } } }] }] },
      [],
    ],
  ])('%j gives %j', ([spec, expected]) => {
    expect(edges(app('api'), app('db'), policy(spec))).toEqual(expected);
  });
});

describe('a shared Secret', () => {
  const reading = (key) => [secretVariable('P', 'pw', key)];
  const api = app('api', { env: reading('auth') });
  test.for([
    [{ image: 'redis:7' }, true],
    [{ image: 'registry.example:5000/valkey/valkey:8', args: ['--save', ''] }, true],
    [{ args: ['--requirepass', '$(P)'] }, true],
    [{ command: ['sh', '-c', 'prepare && exec redis-server /etc/redis.conf'] }, true],
    [{ image: 'postgres:17' }, true],
    [{ image: 'redis:7', command: ['sh', '-c', 'redis-cli -h redis-server ping'] }, false],
    [{ image: 'postgres:17', args: ['psql', '-U', 'postgres'] }, false],
    [{ image: 'redis:7', env: reading('other') }, false],
  ])('has a server in %j: %s', ([container, serves]) => {
    expect(edges(api, app('db', { env: reading('auth'), ...container }))).toEqual(serves ? ['api db secret'] : []);
  });

  test('is served by the Service of its name, failing better evidence', () => {
    expect(edges(api, app('db', { env: reading('auth') }), service('pw', { namespace, app: 'db' }))).toEqual([
      'api db secret',
    ]);
  });

  test("outweighs a server's mention of its client", () => {
    const db = app('db', { image: 'redis:7', env: [...reading('auth'), { name: 'API_URL', value: 'http://api' }] });
    expect(edges(api, db, service('api', { namespace }))).toEqual(['api db secret']);
  });
});

describe('lockstep/after', () => {
  const url = (name) => ({ env: [{ name: 'URL', value: `http://${name}` }] });
  const after = (value) => app('a', url('c'), { annotations: { 'lockstep/after': value } });
  const others = [app('b', url('a')), app('c'), service('a', { namespace }), service('c', { namespace })];

  test.for(['b', 'Deployment/b', ' deploy/b, '])('%j replaces what is inferred, in both directions', (value) => {
    expect(edges(after(value), ...others)).toEqual(['a b annotation']);
  });

  test('when empty, needs nothing', () => {
    expect(edges(after(''), ...others)).toEqual(['b a service']);
  });

  test.for(['typo', 'statefulset/b', 'a', 'x/y/z'])('%j is reported, and keeps the inferred order', (value) => {
    expect(needsGraph([after(value), ...others]).problems[0].message).toContain(`names "${value}"`);
    expect(edges(after(value), ...others)).toEqual(['a c service', 'b a service']);
  });
});
