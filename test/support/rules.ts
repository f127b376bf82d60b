import { parseManifests } from '../../src/manifests/manifest.js';
import { chooseUpdate } from '../../src/update/choose/choose.js';
import { Scanner } from '../../src/update/choose/scanner.js';
import { applicationRules } from '../../src/update/rules/application.js';
import { object, toYaml } from './objects.js';
import { registryClient } from './registry-client.js';

export function manifestOf(value, file) {
  return parseManifests(toYaml(value), file)[0];
}

/** An Application in `app.yaml`. Keys without a "/" get Argo CD Image Updater's prefix. */
export function annotated(short, { name = 'shop', namespace = 'argocd', labels } = {}) {
  const full = (key) => (key.includes('/') ? key : `argocd-image-updater.argoproj.io/${key}`);
  const annotations = Object.fromEntries(Object.entries(short).map(([key, value]) => [full(key), value]));
  return manifestOf(
    object('argoproj.io/v1alpha1', 'Application', name, { namespace, labels, annotations }),
    'app.yaml',
  );
}

export function rulesOf(annotations) {
  return applicationRules(annotated(annotations), []);
}

/** The one rule for an image-list entry with some app-wide settings. */
export async function ruleFor(entry, settings = {}) {
  const { rules, findings } = await rulesOf({ 'image-list': entry, ...settings });
  if (rules.length !== 1) throw new Error(JSON.stringify(findings));
  return rules[0];
}

/** One run of the choice, with a new client. `settings` are annotations; `current` may be just a tag. */
export async function choose(entry, current, { settings, client, cache, ...context } = {}) {
  const scanner = new Scanner(registryClient(client), { cache });
  const version = typeof current === 'string' ? { tag: current } : current;
  return chooseUpdate(await ruleFor(entry, settings), version, { scanner, ...context });
}

/** Such as `update 1.2.0`, `held` or `up-to-date`. */
export function outcomeOf({ status, next }) {
  return [status, next?.tag].filter(Boolean).join(' ');
}
