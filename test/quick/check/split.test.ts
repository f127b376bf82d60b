import { describe, expect, test } from 'vitest';
import { allowing, checkObjects } from '../../support/check.js';
import { deployment, object, secret, secretVariable, service } from '../../support/objects.js';

const policy = allowing('good.example/');
const refused = deployment('cache', 'bad.example/redis:7');
const client = (name, host, image = `good.example/${name}:2`) =>
  deployment(name, image, { container: { env: [{ name: 'ADDRESS', value: `${host}:6379` }] } });
const reader = (name, { key = 'auth', optional, ...options } = {}) =>
  deployment(name, `good.example/${name}:1`, {
    container: { env: [secretVariable('PASSWORD', 'cache', key, optional)] },
    ...options,
  });

async function splits(options) {
  const findings = (await checkObjects({ policy, ...options })).of('split-upgrade');
  return findings.map(({ subject, related }) => `${subject.name}: ${related.map(({ name }) => name)}`);
}

describe('split-upgrade', () => {
  test('through a Service', async () => {
    expect(
      await splits({
        upgrade: [refused, service('cache', { port: 6379 }), client('web', 'cache'), client('other', 'elsewhere')],
      }),
    ).toEqual(['cache: web']);
  });

  test('through a NetworkPolicy', async () => {
    const spec = {
      podSelector: { matchLabels: { app: 'cache' } },
      ingress: [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }],
    };
    const upgrade = [
      refused,
      deployment('web', 'good.example/web:2'),
      object('networking.k8s.io/v1', 'NetworkPolicy', 'cache', { spec }),
    ];
    expect(await splits({ upgrade })).toEqual(['cache: web']);
  });

  test('through a shared Secret', async () => {
    const container = { args: ['--requirepass', '$(PASSWORD)'], env: [secretVariable('PASSWORD', 'cache', 'auth')] };
    expect(
      await splits({ upgrade: [deployment('cache', 'bad.example/redis:7', { container }), reader('web')] }),
    ).toEqual(['cache: web']);
  });

  test('through a proxy that is refused too', async () => {
    const services = ['cache', 'proxy'].map((name) => service(name, { port: 6379 }));
    const upgrade = [refused, client('proxy', 'cache', 'bad.example/proxy:1'), client('web', 'proxy'), ...services];
    expect(await splits({ upgrade })).toEqual(['cache: web', 'proxy: web']);
  });

  test('not for a client that stays as it is, nor for a refused client, nor under an audit', async () => {
    const rest = [service('cache', { port: 6379 }), client('web', 'cache')];
    const allowed = deployment('cache', 'good.example/redis:7');
    const audit = { ...policy, spec: { ...policy.spec, enforcementAction: 'dryrun' } };
    expect(await splits({ base: [allowed, ...rest], upgrade: [refused, ...rest] })).toEqual([]);
    expect(await splits({ upgrade: [allowed, rest[0], client('web', 'cache', 'bad.example/web:2')] })).toEqual([]);
    expect(await splits({ upgrade: [refused, ...rest], policy: audit })).toEqual([]);
  });
});

test('a Secret that the upgrade newly needs and does not bring is named', async () => {
  const required = async (base, upgrade) => (await checkObjects({ base, upgrade })).of('secret-required').length;
  const before = deployment('web', 'good.example/web:1');
  expect(await required(before, reader('web'))).toBe(1);
  expect(await required(reader('web'), reader('web'))).toBe(0);
  expect(await required(before, reader('web', { optional: true }))).toBe(0);
  expect(await required(before, [reader('web'), secret('cache', { auth: 'x' })])).toBe(0);
});

describe('unguarded-secret', () => {
  const unguarded = async (...upgrade) =>
    (await checkObjects({ upgrade })).of('unguarded-secret').map(({ message }) => message);
  const rotate = { annotations: { 'lockstep/rotate': 'true' } };
  const reloader = { annotations: { 'reloader.stakater.com/auto': 'true' } };

  test('names the readers of a shared value, and those that nothing restarts', async () => {
    expect(await unguarded(reader('a'), reader('b'))).toEqual([
      'Deployment a and Deployment b share a value of Secret cache, and nothing restarts them together when it changes.',
    ]);
    expect(await unguarded(reader('a', rotate), reader('b'))).toEqual([
      expect.stringContaining('nothing restarts Deployment b when'),
    ]);
  });

  test.each([
    ['one reader', [reader('a')]],
    ['different keys', [reader('a'), reader('b', { key: 'other' })]],
    ['annotated readers', [reader('a', rotate), reader('b', reloader)]],
    ['an annotated Secret', [reader('a'), reader('b'), secret('cache', {}, rotate)]],
    ['an immutable Secret', [reader('a'), reader('b'), secret('cache', {}, { immutable: true })]],
  ])('is silent for %s', async (_, objects) => {
    expect(await unguarded(...objects)).toEqual([]);
  });
});
