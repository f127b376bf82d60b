#!/usr/bin/env node
import type * as Main from './main.js';
import { loadPrecompiled } from './precompiled.js';

const args = process.argv.slice(2);
const { setFlagsFromString } = process.getBuiltinModule('node:v8');
// Loading alone can wake V8's optimiser, whose code would add 4 MB to a watcher. See watch/footprint.ts.
if (args[0] === 'watch' || args[0] === 'file-watcher-watchdog') setFlagsFromString('--no-opt');

const { main } =
  args[0] === 'check'
    ? (loadPrecompiled(new URL('check.cjs', import.meta.url)).exports as typeof Main)
    : await import('./main.js');

// On Node 20, optimising undici's WebAssembly parser costs 36 MB and 0.15 s after the first request, and gains nothing.
// This must come after the loading: once a flag has changed, V8 refuses precompiled code.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--liftoff-only');

await main(args);
