import { type Command, InvalidArgumentError } from 'commander';
import { InputError, messageOf } from '../system/errors.js';
import type { Log } from '../system/log.js';
import { repeatable, wholeNumber } from './options.js';
import { delayOption } from './watch-shared.js';

/** configmap-reload's flags. */
export interface ReloadFlags {
  volumeDir?: string[];
  webhookUrl?: string[];
  webhookMethod: string;
  webhookStatusCode: number;
  webhookRetries: number;
  webhookRetryDelay: number;
  'web.listenAddress'?: string;
  'web.telemetryPath': string;
}

const USUAL_ADDRESS = ':9533';

export function withReloadFlags(command: Command): Command {
  const parse = command.parseOptions.bind(command);
  // Go takes a long flag with one dash too.
  command.parseOptions = (args) => {
    const end = args.includes('--') ? args.indexOf('--') : args.length;
    return parse(args.map((arg, index) => (index < end && /^-(?:volume-dir|web)/.test(arg) ? `-${arg}` : arg)));
  };
  return command
    .option('--volume-dir <folder>', 'a folder to watch (repeatable)', repeatable)
    .option('--webhook-url <url>', 'call this URL in place of a restart (repeatable)', repeatable)
    .option('--webhook-method <method>', 'the method of the call', method, 'POST')
    .option('--webhook-status-code <status>', 'the status that means success', wholeNumber, 200)
    .option('--webhook-retries <count>', 'the number of tries in all', wholeNumber, 1)
    .addOption(delayOption('--webhook-retry-delay', 'the time between tries', 10_000, '10s'))
    .option('--web.listen-address <address>', `serve the calls' metrics here (with --volume-dir: ${USUAL_ADDRESS})`)
    .option('--web.telemetry-path <path>', 'the path of the metrics', '/metrics');
}

/** What calls the reload URLs; undefined if there are none. */
export async function reloaderFrom(
  flags: ReloadFlags,
  log: Log,
): Promise<((signal: AbortSignal) => Promise<void>) | undefined> {
  if (!flags.webhookUrl) return undefined;
  const { webhookMethod: method, webhookStatusCode: status, webhookRetries: tries } = flags;
  const urls = flags.webhookUrl.map(webUrl);
  if (tries < 1) throw new InputError('--webhook-retries counts all tries, so it must be at least 1');
  if (status < 200 || status > 599) throw new InputError('--webhook-status-code must be from 200 to 599');
  const { callWebhooks } = await import('../watch/webhooks.js');
  const metrics = new (await import('../watch/metrics.js')).ReloadMetrics();
  const chosen = flags['web.listenAddress'];
  const address = chosen ?? (flags.volumeDir && USUAL_ADDRESS);
  try {
    if (address)
      log.info('serving metrics', { port: await metrics.serve(hostAndPort(address), flags['web.telemetryPath']) });
  } catch (error) {
    if (chosen) throw new InputError(`cannot listen on ${address}: ${messageOf(error)}`);
    log.warn('not serving metrics', { error: messageOf(error) });
  }
  const settings = { urls, method, status, tries, retryDelay: flags.webhookRetryDelay, log, metrics };
  return (signal) => callWebhooks(settings, signal);
}

function webUrl(text: string): URL {
  // The text is not repeated, since it may hold a password.
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) {
    throw new InputError('--webhook-url must be an http:// or https:// URL');
  }
  return new URL(text);
}

function method(value: string): string {
  if (!/^[A-Za-z-]+$/.test(value)) throw new InvalidArgumentError('A method looks like POST or GET.');
  return value;
}

function hostAndPort(address: string): { host?: string; port: number } {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(address) ?? [];
  if (!port) throw new Error('an address looks like :9533 or 127.0.0.1:9533');
  return { host: host || undefined, port: Number(port) };
}
