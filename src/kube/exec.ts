import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { ClientOptions, WebSocket } from 'ws';
import { formatDuration } from '../system/duration.js';
import { at, listAt, stringAt } from '../system/shape.js';
import type { KubeClient } from './client.js';
import { hasStatus, KubeError } from './errors.js';
import { pathOf, PODS } from './resources.js';

export interface Exec {
  namespace?: string;
  pod: string;
  container: string;
  /** It goes into the URL, and so into audit logs. Secrets belong in `input`. */
  command: readonly string[];
  /** The command must know where it ends: the protocol that every API server speaks cannot close standard input. */
  input?: Buffer;
  /** Milliseconds for the whole call. */
  timeout: number;
  signal?: AbortSignal;
}

export interface ExecResult {
  status: number;
  stdout: Buffer;
}

const PROTOCOL = 'v4.channel.k8s.io';
const [STDIN, STDOUT, OUTCOME] = [0, 1, 3];
const MAX_OUTPUT_BYTES = 8 * 1024 * 1024;

/**
 * Runs a command in a container, and drops its standard error.
 * @throws KubeError if it could not be started, or its end was not seen
 */
export async function exec(client: KubeClient, request: Exec): Promise<ExecResult> {
  try {
    return await attempt(client, request, false);
  } catch (error) {
    if (hasStatus(error, 401)) return attempt(client, request, true);
    throw error;
  }
}

async function attempt({ transport }: KubeClient, request: Exec, renew: boolean): Promise<ExecResult> {
  const { namespace, pod, container, command, input, timeout, signal } = request;
  const query = { container, command, stdin: input !== undefined, stdout: true, stderr: true };
  const url = transport.url(pathOf(PODS, { namespace, name: pod, subresource: 'exec' }), query);
  const { WebSocket } = await import('ws');
  const options = (await transport.options(renew)) as ClientOptions;
  const socket = new WebSocket(url, PROTOCOL, { ...options, perMessageDeflate: false });
  let stop = (): void => undefined;
  const stopped = new Promise<never>((_, reject) => {
    const why = (): string => (signal?.aborted ? 'was cancelled' : `did not end within ${formatDuration(timeout)}`);
    stop = () => reject(new KubeError(0, `the command ${why()}`));
  });
  const timer = setTimeout(stop, signal?.aborted ? 0 : timeout);
  signal?.addEventListener('abort', stop);
  try {
    return await Promise.race([converse(socket, request), stopped]);
  } catch (error) {
    throw transport.broken(error);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', stop);
    socket.terminate();
  }
}

function converse(socket: WebSocket, { input, namespace }: Exec): Promise<ExecResult> {
  const received: Record<number, Buffer[]> = { [STDOUT]: [], [OUTCOME]: [] };
  const all = (channel: number): Buffer => Buffer.concat(received[channel] ?? []);
  let size = 0;
  return new Promise((resolve, reject) => {
    socket.on('error', reject);
    socket.on('unexpected-response', (_, response) => void refusalIn(response, namespace).then(reject));
    // The node sends an empty message once its streams are joined.
    socket.once('message', () => input && socket.send(Buffer.concat([Buffer.of(STDIN), input])));
    socket.on('message', (message: Buffer) => {
      size += message.length;
      if (size > MAX_OUTPUT_BYTES) reject(new KubeError(413, 'the command printed more than 8 MiB'));
      else received[message[0] ?? -1]?.push(message.subarray(1));
    });
    socket.on('close', () => {
      const status = statusIn(all(OUTCOME).toString());
      if (typeof status === 'number') resolve({ status, stdout: all(STDOUT) });
      else reject(new KubeError(0, status));
    });
  });
}

/** The exit status, or why there is none. */
function statusIn(json: string): number | string {
  const outcome = parsed(json);
  if (at(outcome, 'status') === 'Success') return 0;
  const cause = listAt(outcome, 'details', 'causes').find((one) => at(one, 'reason') === 'ExitCode');
  const status = Number(stringAt(cause, 'message'));
  return status || (stringAt(outcome, 'message') ?? 'the connection closed before the command ended');
}

async function refusalIn(response: IncomingMessage, namespace: string | undefined): Promise<KubeError> {
  const status = response.statusCode ?? 0;
  const message =
    stringAt(parsed(await text(response).catch(() => '')), 'message') ?? `exec was answered with ${status}`;
  if (status !== 403 || !/ cannot \w+ resource /.test(message)) return new KubeError(status, message);
  // A WebSocket begins with a GET, and newer API servers ask for `create` as well.
  const rule = '{apiGroups: [""], resources: ["pods/exec"], verbs: ["get", "create"]}';
  return new KubeError(status, `${message}; add this rule to a Role in namespace ${namespace}: ${rule}`);
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
