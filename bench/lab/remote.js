// A git remote on this machine, which counts its pushes.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { temporaryFolder } from '../measure.js';

const IDENTITY = ['-c', 'user.name=Operator', '-c', 'user.email=operator@example.test'];

export class Remote {
  home = temporaryFolder();
  work = join(this.home, 'work');
  folder = join(this.home, 'remote.git');
  url = `file://${this.folder}`;
  #pushes = join(this.home, 'pushes');

  /** Makes the first commit, of these texts by path, and leaves a checkout of it in `work`. */
  fill(files) {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.work, name)), { recursive: true });
      writeFileSync(join(this.work, name), text);
    }
    this.git('init', '--initial-branch=main');
    this.git('add', '.');
    this.git('-c', 'gc.auto=0', 'commit', '-qm', 'Start');
    this.git('remote', 'add', 'origin', this.url);
    this.start = this.git('rev-parse', 'HEAD').trim();
    this.reset();
  }

  /** The remote is as new: packed, and without the objects that were pushed to it. */
  reset() {
    rmSync(this.folder, { recursive: true, force: true });
    this.git('clone', '--bare', '--no-local', '.', this.folder);
    writeFileSync(join(this.folder, 'hooks/post-receive'), `#!/bin/sh\necho >>'${this.#pushes}'\n`, { mode: 0o755 });
    writeFileSync(this.#pushes, '');
  }

  git(...args) {
    const options = { cwd: this.work, env: { PATH: process.env.PATH, HOME: this.home }, maxBuffer: Infinity };
    return execFileSync('git', [...IDENTITY, ...args], { ...options, stdio: 'pipe' }).toString();
  }

  /** Runs git on the remote itself. */
  ask(...args) {
    return this.git('--git-dir', this.folder, ...args);
  }

  get pushes() {
    return readFileSync(this.#pushes).length;
  }

  /** How many of the files that have changed since the start hold this text. */
  changedTo(text) {
    return this.ask('diff', '--name-only', `-S${text}`, this.start, 'main').split('\n').length - 1;
  }
}
