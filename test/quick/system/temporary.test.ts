import { spawnSync } from 'node:child_process';
import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { THIS_PROCESS } from '../../../src/system/owner.js';
import { removeAbandonedFolders } from '../../../src/system/temporary.js';
import { scratch } from '../../support/files.js';

test("a dead process's temporary folders are removed, and nobody else's", () => {
  const [pid, space, started] = THIS_PROCESS.split('.');
  const folder = (...owner) => `lockstep-git-${owner.join('.')}-abcdef`;
  const longUnused = folder(8, '00000000', started);
  const gone = [folder(spawnSync('git', ['--version']).pid, space, started), folder(pid, space, 'earlier'), longUnused];
  const kept = [
    folder(THIS_PROCESS),
    folder(process.ppid, space, started),
    folder(7, '00000000', started),
    'lockstep-x',
  ];
  const parent = scratch(Object.fromEntries([...gone, ...kept].map((name) => [`${name}/key`, 'secret'])));
  for (const name of [longUnused, folder(THIS_PROCESS), 'lockstep-x']) utimesSync(join(parent, name), 1, 1);
  removeAbandonedFolders(parent);
  expect(readdirSync(parent).sort()).toEqual(kept.sort());
});
