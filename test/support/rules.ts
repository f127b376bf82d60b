import { parseManifests } from '../../src/manifests/manifest.js';
import { applicationRules } from '../../src/update/rules/application.js';
import { object, toYaml } from './objects.js';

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
