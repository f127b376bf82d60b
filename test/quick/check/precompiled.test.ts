import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { loadPrecompiled } from '../../../src/cli/precompiled.js';
import { ROOT } from '../../support/cli.js';
import { scratch } from '../../support/files.js';

test('the bytecode that the build saved for check fits', () => {
  const script = `
    import { pathToFileURL } from 'node:url';
    import { loadPrecompiled } from './dist/precompiled.js';
    process.stdout.write(String(loadPrecompiled(pathToFileURL('dist/check.cjs')).reused));`;
  const options = { cwd: ROOT, env: {}, encoding: 'utf8' };
  expect(execFileSync(process.execPath, ['--input-type=module', '--eval', script], options)).toBe('true');
});

test.each([
  ['no', {}],
  ['damaged', { [`a.cjs.${process.version}-${process.platform}-${process.arch}.bytecode`]: 'not bytecode' }],
])('a bundle with %s bytecode is compiled as usual', (_, files) => {
  const folder = scratch({ 'a.cjs': "module.exports = require('node:path').posix.sep;", ...files });
  expect(loadPrecompiled(pathToFileURL(join(folder, 'a.cjs')))).toMatchObject({ exports: '/', reused: false });
});
