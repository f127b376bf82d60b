// A remote behind git's own server, with hooks that can spoil a push.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Remote } from '../lab/remote.js';

const PORT = 9418;
// Each acts once, when its name is a file beside the repository. `race` lands another commit during the push.
const HOOKS = {
  'pre-receive': `rm ../reject 2>/dev/null && exit 1
rm ../race 2>/dev/null || exit 0
unset GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES
export GIT_INDEX_FILE=../index
git read-tree main
git update-index --add --cacheinfo "100644,$(git rev-parse main | git hash-object -w --stdin),theirs/$(git rev-parse main)"
commit=$(git -c user.name=Operator -c user.email=operator@example.test commit-tree -p main -m Theirs $(git write-tree))
git update-ref refs/heads/main $commit && echo $commit >>../theirs`,
  'reference-transaction': `test $1 = committed && rm ../lose-reply 2>/dev/null && kill -KILL $PPID
exit 0`,
};

export class ServedRemote extends Remote {
  served = `git://127.0.0.1:${PORT}/remote.git`;
  #theirs = join(this.home, 'theirs');

  serve(files) {
    this.fill(files);
    for (const [name, script] of Object.entries(HOOKS))
      writeFileSync(join(this.folder, 'hooks', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    appendFileSync(this.#theirs, '');
    return this.appear();
  }

  async appear() {
    const flags = ['--export-all', '--enable=receive-pack', '--reuseaddr', '--listen=127.0.0.1', '--verbose'];
    this.daemon = spawn('git', ['daemon', ...flags, `--base-path=${this.home}`], { detached: true });
    await once(this.daemon.stderr, 'data');
    this.daemon.stderr.resume();
  }

  async vanish() {
    process.kill(-this.daemon.pid);
    await once(this.daemon, 'close');
  }

  /** Arms a hook, and gives a function that tells whether it has acted. */
  arm(name) {
    const sign = join(this.home, name);
    writeFileSync(sign, '');
    return () => !existsSync(sign);
  }

  disarm(name) {
    rmSync(join(this.home, name), { force: true });
  }

  /** It does not block, since the registry's front is in this process. */
  filesWith(text) {
    const args = ['--git-dir', this.folder, 'grep', '-lF', text, 'main'];
    return new Promise((resolve) => execFile('git', args, (_, found) => resolve(found.split('\n').length - 1)));
  }

  /** Now or in an earlier commit. */
  holds(text) {
    return this.ask('log', '-1', '--format=%H', `-S${text}`, 'main') !== '';
  }

  get othersCommits() {
    return readFileSync(this.#theirs, 'utf8').split('\n').slice(0, -1);
  }

  requireOthersCommits() {
    const commits = this.othersCommits;
    assert.equal(this.ask('rev-list', ...commits, '^main'), '', "someone's commit is no longer on the branch");
    const files = this.ask('ls-tree', 'main', 'theirs/').split('\n').length - 1;
    assert.equal(files, commits.length, "someone's file is gone");
  }
}
