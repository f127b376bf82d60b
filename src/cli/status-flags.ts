import { isIP } from 'node:net';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ControllerOptions } from '../controller/controller.js';
import type { Webhook } from '../controller/notify/outlets.js';
import { InputError } from '../system/errors.js';
import { isLoopback } from '../system/proxy.js';
import { readTextFile } from '../system/text-file.js';
import { period } from './controller-options.js';

type Address = { host: string; port: number };

export interface StatusFlags {
  statusListen?: Address | 'off';
  notifySlackUrlFile?: string;
  notifyTeamsUrlFile?: string;
  notifyWebhookUrlFile?: string;
  notifyInterval: number;
}

const USUAL_ADDRESS = { host: '127.0.0.1', port: 9091 };

export function withStatusFlags(command: Command): Command {
  const interval = new Option('--notify-interval <duration>', 'the least time between two messages to one of them');
  return command
    .optionsGroup('Status page and notifications:')
    .option(
      '--status-listen <host:port>',
      'a loopback address for the page, or off (default: 127.0.0.1:9091)',
      loopback,
    )
    .option('--notify-slack-url-file <file>', "holds a Slack webhook's URL (or set LOCKSTEP_SLACK_URL)")
    .option('--notify-teams-url-file <file>', "holds a Teams workflow's URL (or set LOCKSTEP_TEAMS_URL)")
    .option('--notify-webhook-url-file <file>', 'holds a URL that takes findings as JSON (or set LOCKSTEP_WEBHOOK_URL)')
    .addOption(interval.argParser(period).default(30_000, '30s'));
}

/** @throws InputError for a webhook's URL that cannot be used */
export function statusOptionsFrom(flags: StatusFlags, env = process.env): Pick<ControllerOptions, 'page' | 'notify'> {
  const { statusListen = USUAL_ADDRESS, notifyInterval } = flags;
  const webhooks = [
    webhookOf('slack', flags.notifySlackUrlFile, env),
    webhookOf('teams', flags.notifyTeamsUrlFile, env),
    webhookOf('webhook', flags.notifyWebhookUrlFile, env),
  ].flatMap((webhook) => webhook ?? []);
  // This code is built into dist/chunks.
  const files = new URL('../page/', import.meta.url);
  return {
    page: statusListen === 'off' ? undefined : { ...statusListen, files, required: flags.statusListen !== undefined },
    notify: { webhooks, gap: notifyInterval },
  };
}

function webhookOf(kind: Webhook['kind'], file: string | undefined, env: NodeJS.ProcessEnv): Webhook | undefined {
  const variable = `LOCKSTEP_${kind.toUpperCase()}_URL`;
  if (!file && !env[variable]) return undefined;
  if (file?.includes('://'))
    throw new InputError(`--notify-${kind}-url-file takes a file; put the URL itself in ${variable}`);
  const url = (): string => {
    const text = (file ? readTextFile(file).text : (env[variable] ?? '')).trim();
    if (/^https?:\/\/\S+$/i.test(text) && URL.canParse(text)) return text;
    throw new InputError(`${file || variable} must hold one http or https URL, and nothing else`);
  };
  url();
  return { kind, url };
}

function loopback(value: string): Address | 'off' {
  if (value === 'off') return value;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(value) ?? [];
  const host = plain === 'localhost' ? USUAL_ADDRESS.host : (bracketed ?? plain ?? '');
  if (isIP(host) && isLoopback(host) && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InvalidArgumentError(
    'The page has no login, so it takes only a loopback address such as 127.0.0.1:9091, or off. Reach it with kubectl port-forward.',
  );
}
