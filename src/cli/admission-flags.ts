import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import type { Settings } from '../admission/settings.js';
import type { JobFactory } from '../controller/job.js';
import { SECRETS } from '../kube/resources.js';
import { InputError } from '../system/errors.js';
import { type ApplicationFlags, renderOptionsFrom, repositoriesFrom } from './application-flags.js';
import { address, period, trueOrFalse } from './controller-options.js';
import { commaList, duration, wholeNumber } from './options.js';
import { registryFrom } from './registry-clients.js';
import { cacheDirFrom, type RegistryFlags } from './registry-flags.js';

export interface AdmissionFlags extends RegistryFlags, ApplicationFlags {
  admissionListen: Settings['listen'];
  admissionWarnOnly?: boolean;
  admissionWarnUsers?: string[];
  admissionRegistries?: string[];
  admissionTimeout: number;
  admissionConcurrency: number;
  admissionConfiguration: string;
  admissionSecret: string;
  admissionCertLifetime: number;
  admissionCertFile?: string;
  admissionKeyFile?: string;
  admissionClientCa?: string;
  dryRun?: boolean;
}

const DAY = 86_400_000;

export function withAdmissionFlags(command: Command): Command {
  const valued = <Value>(flags: string, help: string, standard: string, parse: (text: string) => Value): Option =>
    new Option(flags, help).argParser(parse).default(parse(standard), standard);
  return command
    .optionsGroup('Admission:')
    .addOption(valued('--admission-listen <host:port>', 'where to serve the webhook', ':9443', address))
    .option('--admission-warn-only [boolean]', 'never refuse; only warn', trueOrFalse)
    .option('--admission-warn-users <patterns>', 'more users who only get warnings (repeatable)', commaList)
    .option('--admission-registries <patterns>', 'the only registry hosts to ask (repeatable)', commaList)
    .addOption(valued('--admission-timeout <duration>', 'when to answer with what is known', '4s', period))
    .option('--admission-concurrency <count>', 'requests judged at a time; more pass with a warning', wholeNumber, 32)
    .option('--admission-configuration <name>', 'the ValidatingWebhookConfiguration that gets the CA', 'lockstep')
    .option('--admission-secret <name>', 'the Secret for its own certificate', 'lockstep-admission-tls')
    .addOption(valued('--admission-cert-lifetime <duration>', 'how long its own certificate lasts', '90d', duration))
    .option('--admission-cert-file <file>', "someone else's certificate, such as cert-manager's")
    .option('--admission-key-file <file>', "that certificate's key")
    .option('--admission-client-ca <file>', 'take only callers with a certificate from this CA');
}

export async function loadAdmissionJob(flags: AdmissionFlags): Promise<JobFactory> {
  if (flags.admissionConcurrency === 0) throw new InputError('--admission-concurrency must be at least 1');
  const settings: Settings = {
    listen: flags.admissionListen,
    certificate: await certificateFrom(flags),
    argocdNamespace: flags.argocdNamespace,
    warnOnly: flags.admissionWarnOnly ?? false,
    warnUsers: flags.admissionWarnUsers ?? [],
    registries: flags.admissionRegistries?.length ? flags.admissionRegistries : undefined,
    timeout: flags.admissionTimeout,
    concurrency: flags.admissionConcurrency,
  };
  // Without a cache, every request would clone anew.
  const cache = cacheDirFrom(flags) ?? join(tmpdir(), `lockstep-${process.pid}`);
  const [{ AdmissionJob }, render] = await Promise.all([import('../admission/job.js'), renderOptionsFrom(flags)]);
  return (context) =>
    new AdmissionJob(context, settings, (cluster, signal) => ({
      registry: registryFrom(flags, { readSecret: (namespace, name) => cluster.get(SECRETS, { namespace, name }) }),
      newStore: () => repositoriesFrom(flags, { cluster, cache, signal }),
      render: { ...render, signal },
    }));
}

async function certificateFrom(flags: AdmissionFlags): Promise<Settings['certificate']> {
  const { admissionCertFile: certFile, admissionKeyFile: keyFile, admissionCertLifetime: lifetime } = flags;
  const clientCaFile = flags.admissionClientCa || undefined;
  if (clientCaFile) (await import('../net/connections.js')).readCaFile(clientCaFile);
  if (certFile && keyFile) {
    (await import('../net/tls-server.js')).readKeyPair({ certFile, keyFile });
    return { certFile, keyFile, clientCaFile };
  }
  if (certFile || keyFile) throw new InputError('give both --admission-cert-file and --admission-key-file, or neither');
  if (flags.dryRun) {
    throw new InputError(
      '--dry-run can store no certificate; give --admission-cert-file, or use --admission-warn-only',
    );
  }
  if (lifetime < 60_000 || lifetime > 3650 * DAY) {
    throw new InputError('--admission-cert-lifetime must be from 1m to 3650d');
  }
  return { secret: flags.admissionSecret, configuration: flags.admissionConfiguration, lifetime, clientCaFile };
}
