import http from 'node:http';
import { join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { statusOptionsFrom, withStatusFlags } from '../../../src/cli/status-flags.js';
import { scratch } from '../../support/files.js';
import { applicationWith, busyStatus, servePage } from '../../support/status.js';

function statusFor(url, options) {
  return new Promise((resolve, reject) => {
    http
      .request(url, options, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end();
  });
}

function optionsFor(args, env = {}) {
  const command = withStatusFlags(new Command())
    .exitOverride()
    .configureOutput({ writeErr: () => undefined });
  return statusOptionsFrom(command.parse(args, { from: 'user' }).opts(), env);
}

describe('the server of the status page', () => {
  test.each([
    ['localhost:8080', 200],
    ['127.0.0.1', 200],
    ['[::1]:9091', 200],
    ['rebound.example:9091', 403],
    ['127.0.0.1.rebound.example', 403],
    ['localhost.rebound.example', 403],
  ])('answers the Host %s with %i', async (host, status) => {
    const { url } = await servePage(busyStatus());
    for (const path of ['', 'status.json']) expect(await statusFor(url + path, { headers: { host } })).toBe(status);
  });

  test('takes only GET, and serves only its own files, under a strict policy', async () => {
    const { url } = await servePage(busyStatus());
    for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) expect(await statusFor(url, { method })).toBe(405);
    for (const path of ['/../bin.js', '/%2e%2e/bin.js', '/constructor'])
      expect(await statusFor(url, { path })).toBe(404);
    const { headers } = await fetch(url);
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|http/);
  });

  test('leaves out the long lists only while the reader has them', async () => {
    const served = await servePage(busyStatus());
    const get = async (query = '') => (await fetch(`${served.url}status.json${query}`)).json();
    const { digest, ...whole } = await get();
    expect(whole).toEqual(busyStatus());
    expect(await get(`?known=${digest}`)).toEqual({ ...whole, digest, applications: undefined, findings: undefined });
    served.status.applications.push(applicationWith('new'));
    expect((await get(`?known=${digest}`)).applications).toHaveLength(5);
  });

  test('names the flag when its port is taken', async () => {
    const { port } = new URL((await servePage(busyStatus())).url);
    await expect(servePage(busyStatus(), Number(port))).rejects.toThrow(/EADDRINUSE.*change --status-listen/);
  });
});

describe('the flags', () => {
  test.each([':9091', '0.0.0.0:9091', '[::]:9091', '192.0.2.1:9091', 'a.localhost:9091', '127.0.0.1:70000', '9091'])(
    'refuse to serve the page on %s',
    (address) => expect(() => optionsFor([`--status-listen=${address}`])).toThrow('only a loopback address'),
  );

  test('insist on the page only where its address is given', () => {
    expect(optionsFor([]).page).toMatchObject({ host: '127.0.0.1', port: 9091, required: false });
    expect(optionsFor(['--status-listen=[::1]:80']).page).toMatchObject({ host: '::1', port: 80, required: true });
    expect(optionsFor(['--status-listen=off']).page).toBeUndefined();
  });

  const url = 'https://hooks.example/hush';
  test.each([`${url}\r\n`, `\ufeff${url}`, ` ${url}\n\n`, Buffer.from(`\ufeff${url}\r\n`, 'utf16le')])(
    "read a URL from a file as people save it, before the environment's (%#)",
    (content) => {
      const env = { LOCKSTEP_SLACK_URL: 'https://other.example/', LOCKSTEP_TEAMS_URL: url };
      const { webhooks } = optionsFor([`--notify-slack-url-file=${join(scratch({ content }), 'content')}`], env).notify;
      expect(webhooks.map((webhook) => `${webhook.kind} ${webhook.url()}`)).toEqual([`slack ${url}`, `teams ${url}`]);
    },
  );

  test.each([
    [[], 'hooks.example/hush', /^LOCKSTEP_SLACK_URL must hold one http or https URL, and nothing else$/],
    [[], `${url}\n${url}`, /^LOCKSTEP_SLACK_URL must hold one http or https URL, and nothing else$/],
    [[`--notify-slack-url-file=${url}`], '', /^--notify-slack-url-file takes a file; put the URL itself in \w+$/],
  ])('refuse a URL that cannot be used, without quoting it (%#)', (args, LOCKSTEP_SLACK_URL, message) => {
    expect(() => optionsFor(args, { LOCKSTEP_SLACK_URL })).toThrow(message);
  });
});
