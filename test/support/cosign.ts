import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tool } from './cli.js';
import { scratch } from './files.js';

/** A key pair made by the real `cosign`. `sign` and `attest` take `repository@digest`, and use no transparency log. */
export async function cosignKey() {
  const cwd = scratch({ 'predicate.json': '{"passed": true}' });
  const cosign = (args, env) => tool('cosign', args, { cwd, env: { COSIGN_PASSWORD: '', ...env } });
  await cosign(['generate-key-pair']);
  const signing =
    (...command) =>
    (image, { format = 'bundle', args = [], env } = {}) => {
      const offline = [
        '--use-signing-config=false',
        '--tlog-upload=false',
        `--new-bundle-format=${format === 'bundle'}`,
      ];
      return cosign([...command, '--yes', '--key', 'cosign.key', ...offline, ...args, image], env);
    };
  return {
    pem: readFileSync(join(cwd, 'cosign.pub'), 'utf8'),
    sign: signing('sign'),
    attest: signing('attest', '--predicate', 'predicate.json'),
  };
}
