#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { main } from './main.js';

// On Node 20, optimising undici's WebAssembly parser costs 36 MB and 0.15 s after the first request, and gains nothing.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--liftoff-only');

await main(process.argv.slice(2));
