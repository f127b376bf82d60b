import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DOCKER_HUB, normalRegistry } from '../../image/reference.js';
import { jsonOf } from '../../net/http.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { type Fields, fieldsAt, stringAt } from '../../system/shape.js';
import { readTextFile } from '../../system/text-file.js';
import type { Credential, CredentialSource, Target } from '../types.js';
import { credentialsFor, keysFor, parseConfig } from './auths.js';
import { Reloading } from './reloading.js';

const HUB_KEY = 'https://index.docker.io/v1/';
const LIFETIME = 5 * 60_000;
/** Long enough for a keychain that asks its owner. */
const HELPER_TIMEOUT = 60_000;

/** Docker's `config.json` and its credential helpers, else Podman's `auth.json`. */
export function dockerCredentials(env: NodeJS.ProcessEnv): CredentialSource {
  const loaded = new Reloading();
  return {
    async load(target, refused) {
      const config = readConfig(env);
      const [key] = keysFor(fieldsAt(config, 'credHelpers'), target);
      const helper = key === undefined ? stringAt(config, 'credsStore') : stringAt(config, 'credHelpers', key);
      const written = credentialsFor(fieldsAt(config, 'auths'), target);
      if (!helper || (key === undefined && written.length > 0)) return written;
      const server = serverName(target, key ?? keysFor(fieldsAt(config, 'auths'), target)[0]);
      return loaded.get(`${helper} ${server}`, refused, async () => ({
        credentials: await askHelper(helper, server, env),
        lifetime: LIFETIME,
      }));
    },
  };
}

function readConfig(env: NodeJS.ProcessEnv): Fields {
  const home = env.HOME || env.USERPROFILE;
  const candidates = env.DOCKER_CONFIG
    ? [join(env.DOCKER_CONFIG, 'config.json')]
    : [
        home && join(home, '.docker/config.json'),
        env.REGISTRY_AUTH_FILE,
        env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, 'containers/auth.json'),
      ];
  const file = candidates.find((path) => path && existsSync(path));
  return file ? parseConfig(readTextFile(file).text, file) : {};
}

/** A helper knows a login by the exact name that it was stored under. */
function serverName({ apiHost }: Target, key: string | undefined): string {
  if (normalRegistry(apiHost) === DOCKER_HUB) return HUB_KEY;
  return key === undefined || key.includes('*') ? apiHost : key;
}

async function askHelper(helper: string, server: string, env: NodeJS.ProcessEnv): Promise<Credential[]> {
  if (!/^[\w.-]+$/.test(helper)) throw new InputError("Docker's config names a credential helper with a path in it");
  const program = `docker-credential-${helper}`;
  const { run } = await import('../../system/run.js');
  const { status, stdout, stderr } = await run(program, ['get'], { input: server, env, timeout: HELPER_TIMEOUT });
  if (status !== 0) {
    if (/credentials not found/i.test(stdout.toString() + stderr)) return [];
    // What a helper prints may be a secret.
    throw new UnavailableError(`${program} ended with status ${status}`);
  }
  const reply = jsonOf({ body: stdout });
  const [username = '', secret] = [stringAt(reply, 'Username'), stringAt(reply, 'Secret')];
  if (secret === undefined) throw new UnavailableError(`${program} printed no credentials`);
  if (secret === '') return [];
  return [username === '<token>' ? { identityToken: secret } : { username, password: secret }];
}
