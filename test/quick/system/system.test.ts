import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/system/duration.js';
import { proxyFor } from '../../../src/system/proxy.js';
import { run } from '../../../src/system/run.js';
import { decodeText, encodeText, MAX_FILE_BYTES, readTextFile } from '../../../src/system/text-file.js';
import { scratch } from '../../support/files.js';

const TEXT = 'name: café\r\n';

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a BOM', Buffer.from(`\uFEFF${TEXT}`)],
  ['UTF-16 as PowerShell writes it', Buffer.from(`\uFEFF${TEXT}`, 'utf16le')],
  ['UTF-16 with no BOM', Buffer.from(TEXT, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${TEXT}`, 'utf16le').swap16()],
  ['a Windows code page', Buffer.from(TEXT, 'latin1')],
])('%s is read, and written back byte for byte', (_, bytes) => {
  const file = decodeText(bytes, 'f');
  expect(file.text).toBe(TEXT);
  expect(encodeText(file)).toEqual(bytes);
});

test('a file past the limit is refused', () => {
  const path = join(scratch({ big: '' }), 'big');
  truncateSync(path, MAX_FILE_BYTES + 1);
  expect(() => readTextFile(path, 'big')).toThrow('big: it is larger than the limit of 64 MiB');
});

test('durations are read as Go reads them, with days', () => {
  expect(['0', '1h30m', '1.5s', '3d', '5', '1h x', '-1s', ''].map(parseDuration)).toEqual([
    0,
    5_400_000,
    1500,
    259_200_000,
    ...Array(4),
  ]);
  expect([250, 1000, 90_000, 7_300_000].map(formatDuration)).toEqual(['250ms', '1s', '90s', '2h']);
});

test.each([
  ['https://registry.example/', '', true],
  ['http://registry.example/', '', false],
  ['https://localhost:5000/', '', false],
  ['https://127.example/', '', true],
  ['https://a.corp.example/', 'other.example, corp.example', false],
  ['https://corp.example/', '.corp.example', true],
  ['https://notcorp.example/', 'corp.example', true],
  ['https://corp.example:5000/', 'corp.example:443', true],
  ['https://192.0.2.7:6443/', '192.0.2.0/24', false],
  ['https://198.51.100.7/', '192.0.2.0/24', true],
  ['https://[2001:db8::1]/', '2001:db8::1', false],
  ['https://registry.example/', '*', false],
])('%s with NO_PROXY=%s goes through the proxy: %s', (url, NO_PROXY, proxied) => {
  expect(proxyFor(new URL(url), { HTTPS_PROXY: 'proxy.example:3128', NO_PROXY })).toBe(
    proxied ? 'http://proxy.example:3128' : undefined,
  );
});

const node = (script, options) => run(process.execPath, ['-e', script], options);

test('a program gets its input, and gives its outputs and status', async () => {
  const result = await node('process.stdin.pipe(process.stdout); console.error("e"); process.exitCode = 4', {
    input: 'in',
  });
  expect({ ...result, stdout: result.stdout.toString() }).toEqual({ status: 4, stdout: 'in', stderr: 'e\n' });
});

test('a program that hangs, floods or is absent is named', async () => {
  await expect(node('setInterval(() => {}, 1000)', { timeout: 50 })).rejects.toThrow('did not end within 50ms');
  await expect(node('console.log("x".repeat(100))', { maxBytes: 10 })).rejects.toThrow('more than the limit');
  await expect(run('lockstep-absent', [])).rejects.toThrow('lockstep-absent is not installed');
});
