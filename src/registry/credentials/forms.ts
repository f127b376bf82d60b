// argocd-image-updater's ways to name a credential: `secret:`, `pullsecret:`, `env:` and `ext:`.
import { isAbsolute } from 'node:path';
import { codeOf, InputError, messageOf, UnavailableError } from '../../system/errors.js';
import type { Credential, CredentialSource, Target } from '../types.js';
import { credentialsFor, splitLogin } from './auths.js';
import { authsOf, secretText } from './pull-secret.js';
import { Reloading } from './reloading.js';

/** Gives the Secret, or undefined if there is none. */
export type ReadSecret = (namespace: string, name: string) => Promise<unknown>;

export interface FormOptions {
  /** Without it there is no cluster, and a form that names a Secret fails once a registry asks for it. */
  readSecret?: ReadSecret;
  env?: NodeJS.ProcessEnv;
}

/** What the operator lets the author of a form use. */
export interface Allowances {
  /** The author's own. It is also where a Secret that is named without a namespace is. */
  namespace?: string;
  allowEnv?: boolean;
  allowExt?: boolean;
  allowOtherNamespaces?: boolean;
}

type Form =
  | { kind: 'env'; variable: string }
  | { kind: 'ext'; script: string }
  | { kind: 'secret'; namespace: string; name: string; key: string }
  | { kind: 'pullsecret'; namespace: string; name: string };

const SCRIPT_TIMEOUT = 10_000;
/** A tenant whose Secret is deleted soon loses what it gave. */
const TENANT_LIFETIME = 60_000;
const SECRET_NAME = /^(?:([a-z0-9][a-z0-9-]*)\/)?([a-z0-9][a-z0-9.-]*)(?:#([\w.-]+))?$/;

let instances = 0;

/** Turns forms into sources. Equal forms share their reads and their registry requests, so keep one for each cluster. */
export class CredentialForms {
  private readonly number = instances++;
  private readonly loaded = new Reloading();

  constructor(private readonly options: FormOptions = {}) {}

  /**
   * Nothing is read until a registry asks for it.
   * @throws InputError if the form is malformed or not allowed
   */
  resolve(text: string, allowances: Allowances, lifetime = TENANT_LIFETIME): CredentialSource {
    const form = parseForm(text, allowances.namespace);
    refuseUnlessAllowed(form, allowances);
    const id = JSON.stringify([this.number, form, lifetime]);
    return {
      id,
      load: (target, refused) =>
        this.loaded.get(form.kind === 'pullsecret' ? id + JSON.stringify(target) : id, refused, async () => ({
          credentials: await this.read(form, target),
          lifetime,
        })),
    };
  }

  private async read(form: Form, target: Target): Promise<Credential[]> {
    const { env = process.env } = this.options;
    switch (form.kind) {
      case 'env':
        return login(env[form.variable], `the variable ${form.variable}`);
      case 'ext':
        return login(await outputOf(form.script, env), `the output of ${form.script}`);
      case 'secret':
        return login(secretText(await this.secret(form), form.key), `key ${form.key} of Secret ${nameOf(form)}`);
      case 'pullsecret': {
        const credentials = credentialsFor(authsOf(await this.secret(form)), target);
        if (credentials.length > 0) return credentials;
        throw new InputError(`Secret ${nameOf(form)} has no login for ${target.registry}`);
      }
    }
  }

  private async secret(address: { namespace: string; name: string }): Promise<unknown> {
    const { readSecret } = this.options;
    if (!readSecret) throw new InputError(`Secret ${nameOf(address)} cannot be read without a cluster`);
    const secret = await readSecret(address.namespace, address.name);
    if (!secret) throw new InputError(`there is no Secret ${nameOf(address)}`);
    return secret;
  }
}

/** No error repeats the text: a malformed one is often a password. */
function parseForm(text: string, ownNamespace: string | undefined): Form {
  // A leading `registry=` is accepted and, as in argocd-image-updater, has no effect.
  const [, written = '', rest = ''] = /^(?:[^=]+=)??(secret|pullsecret|env|ext):(.+)$/i.exec(text.trim()) ?? [];
  const kind = written.toLowerCase();
  if (kind === 'env') return { kind, variable: rest };
  if (kind === 'ext') {
    if (!isAbsolute(rest)) throw new InputError('an ext: credential needs the absolute path of a script');
    return { kind, script: rest };
  }
  const [, namespace = ownNamespace, name, key] = SECRET_NAME.exec(rest) ?? [];
  if (kind === 'secret' && namespace && name && key) return { kind, namespace, name, key };
  if (kind === 'pullsecret' && namespace && name && !key) return { kind, namespace, name };
  throw new InputError(
    'a credential is secret:NAMESPACE/NAME#KEY, pullsecret:NAMESPACE/NAME, env:VARIABLE or ext:/PATH',
  );
}

function refuseUnlessAllowed(form: Form, allowances: Allowances): void {
  if (form.kind === 'env' || form.kind === 'ext') {
    if (form.kind === 'env' ? allowances.allowEnv : allowances.allowExt) return;
    throw new InputError(`the operator has not allowed ${form.kind}: credentials here`);
  }
  if (form.namespace === allowances.namespace || allowances.allowOtherNamespaces) return;
  throw new InputError(`Secret ${nameOf(form)} is in another namespace, which the operator has not allowed`);
}

function nameOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

function login(text: string | undefined, place: string): Credential[] {
  if (!text) throw new InputError(`${place} is missing or empty`);
  const credential = splitLogin(text);
  if (!credential) throw new InputError(`${place} is not USER:PASSWORD`);
  return [credential];
}

async function outputOf(script: string, env: NodeJS.ProcessEnv): Promise<string> {
  const { run } = await import('../../system/run.js');
  const { status, stdout } = await run(script, [], { env, timeout: SCRIPT_TIMEOUT }).catch((error: unknown) => {
    throw new UnavailableError(`${script} could not be run: ${codeOf(error) ?? messageOf(error)}`);
  });
  if (status !== 0) throw new UnavailableError(`${script} ended with status ${status}`);
  return stdout.toString();
}
