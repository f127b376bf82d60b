import { once } from 'node:events';
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createLog } from '../../../src/system/log.js';
import { abortOnChange, watchFiles } from '../../../src/watch/index.js';
import { takeSnapshot } from '../../../src/watch/snapshot.js';
import { DAY, selfSigned } from '../../support/certificates.js';
import { scratch, writeFiles } from '../../support/files.js';
import { until } from '../../support/wait.js';
import { volume } from '../../support/watch.js';

const [one, two, three] = ['one', 'two', 'three'].map((name) => selfSigned(name));

/** The poll is off unless a test asks for it, so that file events must do the work. */
function watching(files, options = {}) {
  const stop = new AbortController();
  const seen = { changes: [], faults: [], lines: [] };
  const done = watchFiles({
    files,
    signal: stop.signal,
    interval: DAY,
    debounce: 10,
    log: createLog({ write: (line) => seen.lines.push(line) }),
    onInvalid: (faults) => seen.faults.push(...faults),
    onChange: (change) => seen.changes.push(change),
    ...options,
  });
  onTestFinished(() => (stop.abort(), done));
  return {
    ...seen,
    change: (count) => until(`change ${count} has come`, () => seen.changes[count - 1]),
    fault: (count) => until(`fault ${count} has come`, () => seen.faults[count - 1]),
  };
}

const subjects = (list) => list.map(({ subject }) => subject);

test("each of the kubelet's swaps is one change, and a swap to equal content is none", async () => {
  const ca = volume({ 'ca.crt': one.cert, marker: '0' });
  const [file, folder] = [watching([ca.path('ca.crt')]), watching([ca.folder])];
  ca.swap({ 'ca.crt': two.cert, marker: '0' });
  await Promise.all([file.change(1), folder.change(1)]);
  ca.swap({ 'ca.crt': two.cert, marker: '1' });
  expect((await folder.change(2)).files).toEqual([ca.path('marker')]);
  ca.swap({ 'ca.crt': three.cert, marker: '1' });
  await file.change(2);
  expect(file.changes.map(({ added, removed }) => subjects([...added, ...removed]))).toEqual([
    ['CN=two', 'CN=one'],
    ['CN=three', 'CN=two'],
  ]);
  expect(file.lines.join('\n')).toMatch(/certificate added .*CN=two.*\n.*certificate removed .*CN=one/);
});

test('a file is followed through creation, a rename, a new folder and removal', async () => {
  const folder = scratch();
  const path = join(folder, 'a/b/config');
  const seen = watching([path]);
  const steps = [
    () => writeFiles(folder, { 'a/b/config': '1' }),
    () => (writeFileSync(`${path}.new`, '2'), renameSync(`${path}.new`, path)),
    () => (rmSync(join(folder, 'a'), { recursive: true }), writeFiles(folder, { 'a/b/config': '3' })),
    () => writeFileSync(path, '4'),
    () => rmSync(path),
  ];
  for (const [index, step] of steps.entries()) {
    step();
    expect((await seen.change(index + 1)).files).toEqual([path]);
  }
});

test("a burst in a folder is one change, without editors' files, and a loop of links does no harm", async () => {
  const folder = scratch({ a: '0' });
  symlinkSync('.', join(folder, 'again'));
  symlinkSync('loop', join(folder, 'loop'));
  const seen = watching([folder]);
  for (const text of '123') writeFiles(folder, { a: text, 'deep/b': text, '.a.swp': text, 'a~': text });
  expect((await seen.change(1)).files).toEqual([join(folder, 'a'), join(folder, 'deep/b')]);
  expect(seen.lines.filter((line) => line.includes('form a loop'))).toHaveLength(1);
});

test('the poll finds a change that gives no file event', async () => {
  const folder = scratch({ 'a/b/c/file': '1', 'other/b/c/file': '2', marker: '' });
  const seen = watching([join(folder, 'a/b/c/file'), join(folder, 'marker')], { interval: 20 });
  writeFiles(folder, { marker: '1' });
  await seen.change(1);
  renameSync(join(folder, 'a'), join(folder, 'old'));
  renameSync(join(folder, 'other'), join(folder, 'a'));
  expect((await seen.change(2)).files).toEqual([join(folder, 'a/b/c/file')]);
});

test('invalid and missing bundles are held back, and the next valid one is compared with the last', async () => {
  const ca = volume({ 'ca.crt': one.cert });
  const seen = watching([ca.path('ca.crt')]);
  const expired = selfSigned('old', { from: -2 * DAY, to: -DAY }).cert;
  for (const [index, content] of ['', two.cert.slice(0, 99), expired, undefined].entries()) {
    ca.swap(content === undefined ? {} : { 'ca.crt': content });
    expect(await seen.fault(index + 1)).toMatch([/empty/, /cut off/, /expired/, /is gone/][index]);
  }
  ca.swap({ 'ca.crt': two.cert });
  expect(subjects((await seen.change(1)).removed)).toEqual(['CN=one']);
  expect(seen.faults).toHaveLength(4);
});

test('a certificate may leave a folder, but not the last one', async () => {
  const folder = scratch({ 'a.crt': one.cert, 'b.crt': two.cert });
  const seen = watching([folder]);
  rmSync(join(folder, 'a.crt'));
  expect(subjects((await seen.change(1)).removed)).toEqual(['CN=one']);
  rmSync(join(folder, 'b.crt'));
  expect(await seen.fault(1)).toMatch(/b.crt is gone/);
});

test('a certificate and its key wait for each other, and the key is not logged', async () => {
  const folder = scratch({ 'tls.crt': one.cert, 'tls.key': one.key });
  const seen = watching([folder]);
  writeFiles(folder, { 'tls.key': two.key });
  expect(await seen.fault(1)).toMatch(/does not match/);
  writeFiles(folder, { 'tls.crt': two.cert });
  expect((await seen.change(1)).files).toHaveLength(2);
  expect(seen.lines.join()).not.toContain(two.key.split('\n')[2]);
});

test('a certificate that is not valid yet is acted on when its time comes', async () => {
  const ca = volume({ 'ca.crt': one.cert });
  const seen = watching([ca.folder], { interval: 20 });
  ca.swap({ 'ca.crt': selfSigned('early', { from: DAY }).cert });
  await seen.fault(1);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 2 * DAY, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect(subjects((await seen.change(1)).added)).toEqual(['CN=early']);
});

test('a near expiry gets a warning at the start, and validation can be turned off', async () => {
  const ca = volume({ 'ca.crt': selfSigned('ending', { from: -300 * DAY, to: DAY }).cert });
  expect(watching([ca.folder]).lines).toEqual([expect.stringContaining('expires soon')]);
  const seen = watching([ca.folder], { validate: false });
  ca.swap({ 'ca.crt': '' });
  expect((await seen.change(1)).files).toEqual([ca.path('ca.crt')]);
});

test('abortOnChange gives the change as its reason, and a failing callback ends watchFiles', async () => {
  const ca = volume({ a: '1' });
  const signal = abortOnChange({ files: [ca.folder] });
  const failed = watchFiles({ files: [ca.folder], onChange: () => Promise.reject(new Error('no reload')) });
  ca.swap({ a: '2' });
  await Promise.all([once(signal, 'abort'), expect(failed).rejects.toThrow('no reload')]);
  expect(signal.reason.files).toEqual([ca.path('a')]);
});

test.each([{ files: [] }, { files: '/etc' }, { files: ['a'], interval: 0 }])(
  'the options %j are refused',
  (options) => {
    expect(() => abortOnChange(options)).toThrow(/must be/);
  },
);

test("an absolute link is followed within the target's root", () => {
  const root = scratch({ 'run/ca': 'inside' });
  mkdirSync(join(root, 'var'));
  symlinkSync('/run', join(root, 'var/run'));
  expect(String(takeSnapshot([{ root, path: '/var/run/ca' }]).files.get('/var/run/ca').sample)).toBe('inside');
});
