import { describe, expect, test } from 'vitest';
import { Rotations } from '../../../src/rotate/controller/rotations.js';
import { workloadsIn } from '../../../src/workloads/workload.js';
import { deployment } from '../../support/objects.js';

const WAITS = { move: 'wait', reason: 'order', detail: 'its server must finish first' };

function outcome(name, sources, progress = {}, decision = { move: 'watch' }) {
  const [workload] = workloadsIn([deployment(name, 'app:1', { namespace: 'shop' })]);
  const causes = sources.map((source) => ({
    kind: 'Secret',
    namespace: 'shop',
    name: source,
    keys: [['auth', 'digest-1', 'digest-2']],
  }));
  return { entry: { id: name, workload, causes, overlapped: [], pending: { first: 1000 }, progress }, decision };
}

function pass(rotations, outcomes, more) {
  const isOwed = (id) => outcomes.some(({ entry }) => entry.id === id && !entry.progress.finished);
  rotations.update('shop', { outcomes, isOwed, hasOverlap: () => false, ...more });
  const stepText = ({ workloads }) => workloads.map(({ subject, state }) => `${subject.name} ${state}`).join(', ');
  return rotations.list().map(({ state, steps }) => `${state}: ${steps.map(stepText).join(' > ')}`);
}

describe('the picture of a rotation', () => {
  test('keeps the steps that are done, and holds no digest', () => {
    const rotations = new Rotations(false);
    const [db, api] = [outcome('db', ['pw']), outcome('api', ['pw'], {}, WAITS)];
    const needs = [{ client: api.entry.workload, server: db.entry.workload, via: 'service', evidence: 'why' }];
    expect(pass(rotations, [api, db], { needs })).toEqual(['running: db running > api waiting']);
    expect(pass(rotations, [api, outcome('db', ['pw'], { halted: 'it crashes' })])).toEqual([
      'halted: db halted > api waiting',
    ]);
    expect(pass(rotations, [api, outcome('db', ['pw'], { finished: true })])).toEqual([
      'waiting: db done > api waiting',
    ]);
    expect(pass(rotations, [outcome('api', ['pw'], { finished: true })])).toEqual(['done: db done > api done']);
    expect(JSON.stringify(rotations.list())).not.toContain('digest');
  });

  test('joins two changes once they share a reader', () => {
    const rotations = new Rotations(false);
    const apart = [outcome('a', ['one']), outcome('b', ['two'])];
    expect(pass(rotations, apart)).toHaveLength(2);
    expect(pass(rotations, [...apart, outcome('c', ['one', 'two'])])).toEqual([
      'running: a running, b running, c running',
    ]);
  });

  test('does not call done what was not seen to finish', () => {
    const rotations = new Rotations(false);
    const server = outcome('db', ['pw'], {}, WAITS);
    Object.assign(server.entry, { overlapped: server.entry.causes, hold: { message: 'refused', spreads: [] } });
    expect(pass(rotations, [server])).toEqual(['halted: db halted > db waiting']);
    expect(pass(rotations, [])).toEqual(['ended: db dropped > db dropped']);
    expect(pass(new Rotations(true), [server], { isOwed: () => false, hasOverlap: () => true })).toEqual([
      'ended: db dropped > db dropped',
    ]);
  });

  test('is kept for the last 20 that ended', () => {
    const rotations = new Rotations(false);
    for (let index = 0; index < 30; index++) pass(rotations, [outcome(`app${index}`, ['pw'], { finished: true })]);
    const shown = pass(rotations, []);
    expect([shown.length, shown[0]]).toEqual([20, 'done: app29 done']);
  });
});
