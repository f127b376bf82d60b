import { dump } from 'js-yaml';

export function toYaml(objects) {
  return [objects]
    .flat()
    .map((object) => dump(object, { skipInvalid: true, noRefs: true, lineWidth: -1 }))
    .join('---\n');
}

export function object(apiVersion, kind, name, { namespace, labels, annotations, ...fields } = {}) {
  return JSON.parse(
    JSON.stringify({ apiVersion, kind, metadata: { name, namespace, labels, annotations }, ...fields }),
  );
}

/** A Deployment whose pods have the label `app: NAME`. `container` adds to its one container, `pod` to the pod's spec. */
export function deployment(
  name,
  image,
  { kind = 'Deployment', container = {}, pod = {}, spec = {}, ...metadata } = {},
) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image, ...container }], ...pod } };
  return object('apps/v1', kind, name, { ...metadata, spec: { selector: { matchLabels: labels }, template, ...spec } });
}

export function service(name, { app = name, port = 80, ...metadata } = {}) {
  return object('v1', 'Service', name, { ...metadata, spec: { selector: { app }, ports: [{ port }] } });
}

export function secret(name, values, metadata = {}) {
  const data = Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString('base64')]),
  );
  return object('v1', 'Secret', name, { ...metadata, data });
}

export function configMap(name, data, metadata = {}) {
  return object('v1', 'ConfigMap', name, { ...metadata, data });
}

export function secretVariable(variable, name, key, optional) {
  return { name: variable, valueFrom: { secretKeyRef: { name, key, optional } } };
}
