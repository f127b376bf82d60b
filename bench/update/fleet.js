// Many services in one git repository, ten for each image repository of 200 tags.
import { dump } from 'js-yaml';
import pLimit from 'p-limit';
import { range } from '../measure.js';
import { linkTags, pushImage, registry } from '../lab/registry.js';
import { Remote } from '../lab/remote.js';

/** What `~1` chooses. Every service starts on 1.0.0. */
export const NEW_TAG = '1.19.8';
export const SERVICES_FOR_EACH_REPOSITORY = 10;

const TAGS = [...range(199).map((index) => `1.${Math.floor(index / 10)}.${index % 10}`), '2.0.0'];
let filled = 0;

/** The names of that many repositories. */
export async function repositories(count) {
  const names = range(count).map((index) => `bench/app-${index}`);
  await pLimit(8).map(names.slice(filled), async (name) => {
    await Promise.all([pushImage(name, TAGS[0], 1), pushImage(name, NEW_TAG, 2)]);
    const others = TAGS.slice(1).filter((tag) => tag !== NEW_TAG);
    linkTags(name, TAGS[0], others);
  });
  filled = Math.max(filled, count);
  return names;
}

/** `kind` is `kustomize` or `helm`. With `inGit`, the Applications are files of the repository too. */
export function fleet(size, names, kind, { strategy, inGit = false } = {}) {
  const remote = new Remote();
  const services = range(size).map((index) => {
    const image = `${registry.host}/${names[index % names.length]}`;
    const rule = { 'image-list': `app=${image}${strategy ? '' : ':~1'}`, 'update-strategy': strategy ?? 'semver' };
    return kind({ name: `service-${index}`, image, url: remote.url, rule });
  });
  const applications = services.map(({ application }) => application);
  const own = inGit ? applications : [];
  remote.fill({
    ...Object.fromEntries(services.flatMap(({ files }) => Object.entries(files))),
    ...Object.fromEntries(own.map((one) => [`apps/${one.metadata.name}.yaml`, dump({ ...one, status: {} })])),
  });
  return { remote, applications };
}
