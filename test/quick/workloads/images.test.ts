import { expect, test } from 'vitest';
import { imageUses } from '../../../src/workloads/images.js';
import { deployment, object } from '../../support/objects.js';

const found = (subject) => imageUses(subject).map(({ role, text }) => `${role} ${text}`);
const passed = (container) =>
  imageUses(deployment('app', 'app:1', { container }))
    .slice(1)
    .map(({ text }) => text);
const template = { spec: { containers: [{ name: 'app', image: 'app:1' }] } };
const DIGEST = `sha256:${'a'.repeat(64)}`;

test.each([
  object('v1', 'Pod', 'a', template),
  object('v1', 'PodTemplate', 'a', { template }),
  object('v1', 'ReplicationController', 'a', { spec: { template } }),
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind) =>
    object('apps/v1', kind, 'a', { spec: { template } }),
  ),
  object('batch/v1', 'Job', 'a', { spec: { template } }),
  object('batch/v1', 'CronJob', 'a', { spec: { jobTemplate: { spec: { template } } } }),
  object('argoproj.io/v1alpha1', 'Rollout', 'a', { spec: { template } }),
  object('example.com/v1', 'Cluster', 'a', { spec: { pools: [{ podTemplate: template }] } }),
])('the image of a $kind is found once', (workload) => {
  expect(found(workload)).toEqual(['containers app:1']);
});

test('init and ephemeral containers and image volumes count', () => {
  const spec = {
    ...template.spec,
    initContainers: [{ name: 'init', image: 'init:1' }],
    ephemeralContainers: [{ name: 'debug', image: 'debug:1' }],
    volumes: [{ name: 'data', image: { reference: 'data:1' } }],
  };
  expect(found(object('v1', 'Pod', 'a', { spec }))).toEqual([
    'initContainers init:1',
    'containers app:1',
    'ephemeralContainers debug:1',
    'volumes data:1',
  ]);
});

test("a custom resource's image fields count, and its other images do not", () => {
  const spec = {
    image: 'quay.io/db/server:16',
    backup: { imageName: 'quay.io/db/backup:2', exporterImage: 'exporter:3' },
    proxy: { image: { registry: 'r.example', repository: 'proxy', tag: 'v4' } },
    steps: [{ image: '$(params.image)' }, { image: '{{inputs.parameters.image}}' }],
    task: { image: 'busybox', command: ['true'] },
    triggered: { containers: [{ name: 'app', image: ' ' }] },
    machine: { image: 'ubuntu-22.04' },
    cloud: { image: 'projects/debian-cloud/global/images/family/debian-12' },
    logo: { image: 'https://example.com/logo.png' },
  };
  expect(found(object('example.com/v1', 'Database', 'a', { spec }))).toEqual(
    ['quay.io/db/server:16', 'quay.io/db/backup:2', 'exporter:3', 'r.example/proxy:v4', 'busybox'].map(
      (text) => `field ${text}`,
    ),
  );
});

test('the patterns of a policy are no images', () => {
  expect(
    found(object('kyverno.io/v1', 'ClusterPolicy', 'a', { spec: { rules: [{ validate: { pattern: template } }] } })),
  ).toEqual([]);
});

test('references in arguments, commands and variables are indirect', () => {
  const container = {
    command: ['sh', '-c', 'exec operator --agent-image agent:2 quay.io/team/tool:nightly'],
    args: ['--reloader=registry.example/reloader:v0.7.1', '--init-image', 'busybox:1', '--images=a=one:1.0,b=two:2.0'],
    env: [
      { name: 'RELATED_IMAGE_PROXY_SERVER', value: 'proxy:3' },
      { name: 'WORKER', value: `team/worker@${DIGEST}` },
      { name: 'IMAGE_SIDECAR', value: 'team/sidecar:main' },
      { name: 'KAFKA_IMAGES', value: '3.6=kafka:3.6\n3.7=kafka:3.7\n' },
    ],
  };
  expect(passed(container)).toEqual([
    ...['agent:2', 'quay.io/team/tool:nightly', 'registry.example/reloader:v0.7.1', 'busybox:1', 'one:1.0', 'two:2.0'],
    ...['proxy:3', `team/worker@${DIGEST}`, 'team/sidecar:main', 'kafka:3.6', 'kafka:3.7'],
  ]);
});

test.each([
  '--redis=redis:6379',
  '--image-service=thumbnails:80',
  '--image=cache.example:443',
  '--image=$(IMAGE):1',
  '--image=registry.example/app:${TAG}',
  '--image=registry.example/app:TAG',
  '--image=registry.example/app:__VERSION__',
  '--image-pull-policy=Always',
  '--image-creds=user:password',
  '--image-upload-account=user:password',
  '--image-ratio=16:9',
  '--image-api=thumbnails:80',
  '--image-registry-auth=user:password',
  '--url=https://registry.example/app:1.2',
  '--taint=node.kubernetes.io/unreachable:NoSchedule',
  '--label=example.com/tier:web',
  '--destination=registry.example/app:1.2.0',
  '--listen=[::]:8080',
  'etcd.example:2379/health',
])('%s is no image', (argument) => {
  expect(passed({ args: [argument] })).toEqual([]);
});
