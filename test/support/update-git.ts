import { newRemote, serveGit } from './git.js';
import { kustomized, managed, update } from './update.js';

export const push = (folder, write) => update(folder, { write: { git: 'push', ...write }, repositories: {} });

/** A served remote whose files may name its URL, and a checkout of it. */
export async function project(filesFor) {
  const remote = newRemote();
  const served = await serveGit(remote);
  remote.commit(typeof filesFor === 'function' ? filesFor(served.url) : filesFor);
  return { remote, served, folder: remote.clone(served.url) };
}

/** The files of an Application that follows an image with Kustomize. */
export const following = (image, name, url, settings) => ({
  [`apps/${name}.yaml`]: managed(name, { 'image-list': `app=${image}:~1`, ...settings }, {}, { url }),
  ...kustomized(name, { web: `${image}:1.0.0` }),
});
