import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describingFiles } from '../../../src/argocd/helm/archive.js';
import { objectsInText } from '../../../src/check/input/text.js';
import { readBundle } from '../../../src/pem/bundle.js';
import { judgePem } from '../../../src/pem/judge.js';
import { CredentialForms } from '../../../src/registry/credentials/forms.js';
import { readRegistriesConf } from '../../../src/registry/registries-conf.js';
import { InputError } from '../../../src/system/errors.js';
import { imageUses } from '../../../src/workloads/images.js';
import { podTemplates } from '../../../src/workloads/pods.js';
import { readsOf } from '../../../src/workloads/reads.js';
import { selfSigned } from '../../support/certificates.js';
import { scratch, writeFiles } from '../../support/files.js';
import { fuzz, mutated, unlessRefused } from '../../support/fuzz.js';
import { deployment, secretVariable, toYaml } from '../../support/objects.js';

test('registries.conf gives endpoints with sound URLs, or an InputError with its line', () => {
  const folder = scratch();
  const conf = `registries:
- name: Hub
  prefix: docker.io
  api_url: https://mirror.test/hub/v2/
  credentials: secret:argocd/login#key
  credsexpire: 10h
- {name: Own, api_url: "http://[::1]:5000", defaultns: base, default: yes, limit: 5, tagsortmode: latest-last}
`;
  return fuzz(mutated([conf], [': ', '\n- ', ' null', ' []', '.inf', '\n---\n', '&a ', '*a ']), (text) => {
    writeFiles(folder, { conf: text });
    let endpoints;
    try {
      endpoints = readRegistriesConf(join(folder, 'conf'), new CredentialForms({ env: {} }), folder);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
      expect(error.location.file).toBe(join(folder, 'conf'));
      return false;
    }
    for (const { api } of endpoints) expect(new URL(api)).toMatchObject({ username: '', password: '', search: '' });
    expect(endpoints.filter(({ isDefault }) => isDefault).length).toBeLessThan(2);
    return true;
  });
});

test('a manifest gives images at lines of its file, or an InputError', () => {
  const web = deployment('web', 'host:5000/app:1', {
    annotations: { a: 'b' },
    container: { args: ['--image=a/b:1'], env: [secretVariable('A', 'login', 'key')] },
    pod: { volumes: [{ name: 'v', configMap: { name: 'c', items: [{ key: 'k', path: 'p' }] } }] },
  });
  const list = { apiVersion: 'v1', kind: 'List', items: [web] };
  const words = [': ', '\n---\n', ' null', ' []', ' {}', ' 1', '- ', '&a ', '*a ', '<<: ', '|\n', '? ', '!!str ', '{{'];
  return fuzz(mutated([toYaml(web), toYaml(list), JSON.stringify(web, null, 1)], words), (text) => {
    const objects = unlessRefused(InputError, () => objectsInText(text, 'a.yaml'));
    for (const manifest of objects?.manifests ?? []) {
      for (const template of podTemplates(manifest.object)) readsOf(template);
      for (const { path } of imageUses(manifest.object)) {
        expect(manifest.locate(path).line).toBeLessThanOrEqual(text.split(/\r\n?|\n/).length);
      }
    }
    return objects;
  });
});

test('PEM with a fault is never quoted, and PEM without one holds a certificate', () => {
  // New keys are made for each run, so the properties must hold for any.
  const [one, other] = [selfSigned('a.test'), selfSigned('b.test')];
  const words = ['-----', '-----BEGIN CERTIFICATE-----\n', '\n-----END CERTIFICATE-----\n', '\r\n', 'AAAA', '=='];
  const texts = mutated([one.cert, `# roots\n${one.cert}${other.cert}`, one.key + one.cert], words);
  return fuzz(texts, (content) => {
    const { faults } = judgePem([
      { name: 'tls.crt', content, previous: one.cert },
      { name: 'tls.key', content: one.key, changed: false },
    ]);
    for (const { message } of faults) expect(message).not.toMatch(/[A-Za-z0-9+/]{20}/);
    if (faults.length === 0) expect(readBundle(content.replace(/^\uFEFF/gm, '')).certificates).not.toEqual([]);
    return faults.length === 0;
  });
});

test("a damaged chart's archive gives only files that describe a chart, or an InputError", () => {
  const entry = (name, text, type = '0') =>
    `${name.padEnd(124, '\0')}${text.length.toString(8).padEnd(32, '\0')}${type}`.padEnd(512, '\0') +
    text.padEnd(512, '\0');
  const tar = entry('a/Chart.yaml', 'name: a') + entry('x', '24 path=a/values.yaml\n', 'x') + entry('y', 'a: 1');
  const bytes = fc.array(fc.tuple(fc.noBias(fc.nat(tar.length - 1)), fc.constantFrom(...'\0-7x/L.\xff')), {
    size: 'large',
  });
  return fuzz(bytes, (changes) => {
    const damaged = Buffer.from(tar);
    for (const [at, character] of changes) damaged[at] = character.charCodeAt(0);
    const files = unlessRefused(InputError, () => describingFiles(gzipSync(damaged), 'a.tgz')) ?? [];
    for (const [path] of files) expect(path).toMatch(/^(?:Chart|values)\.yaml$/);
    return files.length === 2;
  });
});
