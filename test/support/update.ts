import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect } from 'vitest';
import { Trust } from '../../src/gate/cosign/trust.js';
import { Updater } from '../../src/update/updater.js';
import { scratch } from './files.js';
import { deployment, object } from './objects.js';
import { registryClient } from './registry-client.js';

export const like = (pattern) => expect.stringMatching(pattern);

export const REPO = 'https://git.example/team/config.git';

/** An Application with argocd-image-updater's annotations, whose keys are given without their prefix. */
export function managed(name, settings, source = {}, { url = REPO, spec, ...metadata } = {}) {
  const entries = Object.entries({ 'write-back-method': 'git', ...settings });
  const prefixed = entries.map(([key, value]) => [
    key.includes('/') ? key : `argocd-image-updater.argoproj.io/${key}`,
    value,
  ]);
  const complete = (one) => ({ repoURL: url, ...(!one.chart && !one.ref && { path: name }), ...one });
  return object('argoproj.io/v1alpha1', 'Application', name, {
    namespace: 'argocd',
    annotations: Object.fromEntries(prefixed),
    ...metadata,
    spec: {
      project: 'default',
      destination: { server: 'https://kubernetes.default.svc', namespace: 'default' },
      ...(Array.isArray(source) ? { sources: source.map(complete) } : { source: complete(source) }),
      ...spec,
    },
  });
}

/** A folder with a Deployment for each name and image, and a kustomization with any further fields. */
export function kustomized(folder, images, fields = {}) {
  return {
    [`${folder}/workloads.yaml`]: Object.entries(images).map(([name, image]) => deployment(name, image)),
    [`${folder}/kustomization.yaml`]: { resources: ['workloads.yaml'], ...fields },
  };
}

export const IMAGE_TEMPLATE = '{{ .Values.image.repository }}:{{ .Values.image.tag }}';

/** A chart with one pod, whose containers' images are these pieces of template. */
export function chart(folder, values, images = [IMAGE_TEMPLATE], metadata = {}) {
  const containers = images.map((image, index) => `  - name: c${index}\n    image: "${image}"\n`).join('');
  const annotations = '  annotations: {host: "{{ (.Values.ingress).host }}"}\n';
  return {
    [`${folder}/Chart.yaml`]: { apiVersion: 'v2', name: 'chart', version: '0.1.0', ...metadata },
    [`${folder}/values.yaml`]: values,
    [`${folder}/templates/pod.yaml`]: `apiVersion: v1\nkind: Pod\nmetadata:\n  name: pod\n${annotations}spec:\n  containers:\n${containers}`,
  };
}

/** One cycle in this process. The folder stands for `REPO`. Nothing is rendered unless `render` is given. */
export async function update(folder, { write, ...options } = {}) {
  const report = await new Updater({
    folder,
    registry: registryClient(),
    trust: new Trust({}),
    destinations: { argocdNamespace: 'argocd' },
    repositories: { mapped: folder ? [{ url: REPO, folder }] : [] },
    write: { git: 'edit', ...write },
    ...options,
  }).run();
  const read = (file) => readFileSync(join(folder, file), 'utf8');
  return { ...report, read, codes: report.findings.map(({ code }) => code), to: report.changes.map(({ to }) => to) };
}

/** Updates a new folder, and requires that a second run then changes nothing. */
export async function settled(application, files) {
  const folder = scratch({ 'apps.yaml': application, ...files });
  const report = await update(folder);
  expect((await update(folder)).changes).toEqual([]);
  return { ...report, folder, yaml: (file) => load(report.read(file)) };
}
