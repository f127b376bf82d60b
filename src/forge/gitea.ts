import { webOriginOf } from '../git/api.js';
import { UnavailableError } from '../system/errors.js';
import { listAt } from '../system/shape.js';
import { github, proposes } from './github.js';
import type { Forge } from './types.js';

const MAX_PAGES = 100;

/** Gitea and Forgejo follow GitHub's API, but cannot filter by the head branch. */
export const gitea: Forge = {
  ...github,
  apiOf(repository) {
    const subpath = repository.protocol.startsWith('http') ? repository.path.split('/').slice(0, -2) : [];
    return [webOriginOf(repository), ...subpath, 'api/v1'].join('/');
  },
  async find(call, proposal) {
    for (let page = 1; page <= MAX_PAGES; page++) {
      const pulls = listAt(await call('GET', `/pulls?state=open&limit=50&page=${page}`));
      const found = pulls.find((pull) => proposes(pull, proposal));
      if (found !== undefined || pulls.length === 0) return found;
    }
    throw new UnavailableError(`the repository has more than ${MAX_PAGES} pages of open pull requests`);
  },
};
