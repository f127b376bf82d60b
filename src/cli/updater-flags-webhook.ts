// The flags of the registry webhook. They have argocd-image-updater's names and variables.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SecureVersion } from 'node:tls';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { KeyPair } from '../net/tls-server.js';
import { InputError } from '../system/errors.js';
import { readTextFile } from '../system/text-file.js';
import { SENDERS } from '../update/controller/webhook/senders.js';
import type { WebhookSettings } from '../update/controller/webhook/server.js';
import { setting, toggle } from './controller-options.js';
import { wholeNumber } from './options.js';

export interface WebhookFlags {
  enableWebhook: boolean;
  webhookHost?: string;
  webhookPort: number;
  webhookRequireSecret: boolean;
  webhookSecretsDir?: string;
  webhookRatelimitAllowed: number;
  disableTls: boolean;
  webhookCertFile: string;
  webhookKeyFile: string;
  tlsminversion: SecureVersion;
  tlsmaxversion: SecureVersion;
  tlsciphers: string;
}

const MOUNTED_CERTIFICATE = '/app/config/tls/tls.crt';
const YEAR = 365 * 86_400_000;
const NAMES = Object.values(SENDERS).map(({ name }) => name);

function secretOption(name: string): Option {
  const variable = `${name.toUpperCase().replace('-', '_')}_WEBHOOK_SECRET`;
  return new Option(`--${name}-webhook-secret <secret>`, `the secret of ${name}'s webhooks`).env(variable);
}

export function withWebhookFlags(command: Command, port = 8082): Command {
  const perHour = 'hints to accept in an hour; 0 allows 100 a second';
  const options = [
    toggle('--enable-webhook', "take registries' webhooks", 'ENABLE_WEBHOOK'),
    new Option('--webhook-host <address>', 'the address to take them on (default: all)'),
    setting('--webhook-port <port>', 'the port to take them on', 'WEBHOOK_PORT', portNumber, port),
    new Option('--webhook-secrets-dir <folder>', 'a mounted Secret with keys such as webhook.harbor-secret'),
    ...NAMES.map(secretOption),
    toggle('--webhook-require-secret', 'refuse the types that have no secret', 'WEBHOOK_REQUIRE_SECRET', true),
    setting('--webhook-ratelimit-allowed <count>', perHour, 'WEBHOOK_RATELIMIT_ALLOWED', wholeNumber, 0),
    toggle('--disable-tls', 'take webhooks by plain HTTP', 'DISABLE_TLS'),
    new Option('--webhook-cert-file <file>', 'the certificate to serve').default(MOUNTED_CERTIFICATE),
    new Option('--webhook-key-file <file>', 'its key').default('/app/config/tls/tls.key'),
    setting('--tlsminversion <version>', '1.2 or 1.3', 'TLS_MIN_VERSION', tlsVersion, 'TLSv1.3'),
    setting('--tlsmaxversion <version>', '1.2 or 1.3', 'TLS_MAX_VERSION', tlsVersion, 'TLSv1.3'),
    setting('--tlsciphers <names>', 'cipher suites for TLS 1.2, with colons between', 'TLS_CIPHERS', ciphers, ''),
  ];
  command.optionsGroup('Registry webhooks:');
  for (const option of options) command.addOption(option);
  return command;
}

/** @throws InputError */
export function webhookSettings(flags: WebhookFlags): WebhookSettings | undefined {
  const { webhookSecretsDir: folder, webhookRequireSecret: requireSecret } = flags;
  const {
    webhookCertFile: certFile,
    webhookKeyFile: keyFile,
    tlsminversion: minVersion,
    tlsmaxversion: maxVersion,
  } = flags;
  if (!flags.enableWebhook) return undefined;
  const given = new Map(Object.entries(flags));
  const secretOf = (name: string): string | undefined => {
    const file = folder && join(folder, `webhook.${name}-secret`);
    const stored = file && existsSync(file) ? readTextFile(file).text.trim() : '';
    return stored || String(given.get(secretOption(name).attributeName()) ?? '').trim() || undefined;
  };
  if (folder && !existsSync(folder)) throw new InputError('there is no such folder', { file: folder });
  if (requireSecret && !folder && !NAMES.some(secretOf)) {
    throw new InputError(
      'the webhook has no secret: give --webhook-secrets-dir, or a variable such as HARBOR_WEBHOOK_SECRET',
    );
  }
  if (minVersion > maxVersion) throw new InputError('--tlsminversion is above --tlsmaxversion');
  const standIn = certFile === MOUNTED_CERTIFICATE ? ownCertificate : undefined;
  return {
    listen: { host: flags.webhookHost, port: flags.webhookPort },
    tls: flags.disableTls
      ? undefined
      : { certFile, keyFile, minVersion, maxVersion, ciphers: flags.tlsciphers || undefined, standIn },
    secretOf,
    requireSecret,
    perHour: flags.webhookRatelimitAllowed,
  };
}

/** As in argocd-image-updater, whose users may have an Ingress that does not verify it. */
async function ownCertificate(): Promise<KeyPair> {
  const { issue } = await import('../admission/certificates/issue.js');
  const { cert, key } = await issue(['localhost'], YEAR, Date.now());
  return { cert, key };
}

export function portNumber(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError('A port is from 0 to 65535.');
  return Number(text);
}

function tlsVersion(text: string): SecureVersion {
  const minor = /^(?:tlsv?)?1\.([23])$/i.exec(text.trim())?.[1];
  if (!minor) throw new InvalidArgumentError('It must be 1.2 or 1.3.');
  return minor === '2' ? 'TLSv1.2' : 'TLSv1.3';
}

/** From IANA's names, which Go uses, to OpenSSL's. */
function ciphers(text: string): string {
  const names = text.split(':').map((name) => {
    const [, signer, bulk, mode] =
      /^TLS_ECDHE_(RSA|ECDSA)_WITH_(?:(AES_128|AES_256)_(GCM_SHA\d+|CBC_SHA)|CHACHA20_POLY1305(?:_SHA256)?)$/.exec(
        name.trim(),
      ) ?? [];
    if (signer)
      return `ECDHE-${signer}-${bulk ? `${bulk.replace('_', '')}-${mode?.replace('CBC_', '').replace('_', '-')}` : 'CHACHA20-POLY1305'}`;
    if (/^TLS_(?:AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305_SHA256)$/.test(name.trim()))
      return name.trim();
    throw new InvalidArgumentError(`${name} is not an ECDHE or TLS 1.3 cipher suite.`);
  });
  return names.join(':');
}
