// A stand-in for the API server, to inject faults. The real one is in test/real/rotate-overlap.test.ts.
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { KubeClient } from '../../../src/kube/client.js';
import { exec } from '../../../src/kube/exec.js';
import { runCommand } from '../../../src/rotate/overlap/command.js';
import { shellIn } from '../../../src/rotate/overlap/shell.js';
import { serve } from '../../support/http.js';

const frame = (channel, text = '') => Buffer.concat([Buffer.of(channel), Buffer.from(text)]);
const place = { namespace: 'shop', pod: 'db-0', container: 'db', command: ['true'] };

/** `behaviours` answer the input of the first connection, the second, and so on. */
async function node(...behaviours) {
  const { server, url } = await serve(() => undefined);
  const seen = [];
  const sockets = new WebSocketServer({ server }).on('connection', (socket, request) => {
    socket.send(frame(1));
    socket.on('message', (input) =>
      behaviours[seen.push({ url: request.url, input: input.subarray(1).toString() }) - 1](socket),
    );
  });
  const client = new KubeClient({ server: url, namespace: 'shop', identity: async () => ({}) });
  onTestFinished(() => sockets.clients.forEach((socket) => socket.terminate()));
  return {
    client,
    seen,
    shell: shellIn(client, { metadata: { namespace: 'shop', name: 'db-0' } }, 'db', { timeout: 100_000 }),
  };
}

const ending = (outcome) => (socket) => {
  socket.send(frame(1, 'it said hunter2'));
  socket.send(frame(3, JSON.stringify(outcome)));
  socket.close();
};
const cut = (socket) => socket.terminate();
const tell = (shell) => runCommand(shell, 'add-password', 'pw', 'auth', Buffer.from('hunter2'));

test('a command whose end was not seen runs again, with the value on standard input only', async () => {
  const { shell, seen } = await node(cut, ending({ status: 'Success' }));
  await tell(shell);
  expect(seen.map(({ input }) => input)).toEqual(['7\nhunter2', '7\nhunter2']);
  expect(seen[0].url).not.toContain('hunter2');
});

test('a connection that closes without a status is never a success', async () => {
  const closing = (socket) => socket.close();
  await expect(tell((await node(closing, cut, closing)).shell)).rejects.toThrow('closed before the command ended');
});

test('a command that fails runs once, and its output is not repeated', async () => {
  const { shell, seen } = await node(ending({ details: { causes: [{ reason: 'ExitCode', message: '4' }] } }));
  await expect(tell(shell)).rejects.toThrow(/^lockstep\/overlap-command ended with status 4$/);
  expect(seen).toHaveLength(1);
});

test('a command that hangs ends as a fault worth another try', async () => {
  const { client } = await node();
  await expect(exec(client, { ...place, timeout: 50 })).rejects.toMatchObject({
    transient: true,
    message: 'the command did not end within 50ms',
  });
});
