// Part of the build: runs one ordinary check, and saves the bytecode of all that it used.
import { fileURLToPath } from 'node:url';
import { loadPrecompiled } from '../dist/precompiled.js';

const sample = fileURLToPath(new URL('warm-up.yaml', import.meta.url));
const { exports, save } = loadPrecompiled(new URL('../dist/check.cjs', import.meta.url));
await exports.main(['check', sample, '--base', '-', '--policy', sample, '--offline']);
if (process.exitCode !== 1) throw new Error(`the sample must be refused, but the check ended with ${process.exitCode}`);
save();
process.exitCode = 0;
