// Each fault begins, and gives `struck`, which tells whether it has reached the controller, and `end`.
// They are in the order in which a check meets them.
import { execFile } from 'node:child_process';
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { registry } from '../lab/registry.js';

function inRegistry(spoil) {
  return (_, random) => {
    let count = 0;
    registry.fault = (response, pass) => (count++, spoil(response, pass, random));
    return { struck: () => count >= 3, end: () => (registry.fault = undefined) };
  };
}

function cutOff(response, pass) {
  pass(async (answer) => {
    const body = Buffer.concat(await answer.toArray());
    response
      .writeHead(answer.statusCode, answer.headers)
      .write(body.subarray(0, body.length / 2), () => response.destroy());
  });
}

const atPush = (name) => (world) => ({ struck: world.remote.arm(name), end: () => world.remote.disarm(name) });
const logs = (world, pattern) => () => world.log.some((line) => pattern.test(line));

export const STEADY_FAULTS = {
  'a full disk'(world) {
    const filler = join(world.disk, 'filler');
    const fill = (bytes) => {
      try {
        appendFileSync(filler, Buffer.alloc(bytes));
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
    };
    fill(64 * 2 ** 20);
    // It also takes what the controller frees.
    const refilling = setInterval(fill, 20, 2 ** 20);
    return { struck: logs(world, /ENOSPC|No space left/), end: () => (clearInterval(refilling), rmSync(filler)) };
  },
  async 'a remote that has vanished'(world) {
    await world.remote.vanish();
    return { struck: logs(world, /Connection refused|unable to connect/), end: () => world.remote.appear() };
  },
  'registry 429': inRegistry((response, _, { oneOf }) =>
    response.writeHead(429, oneOf([{}, { 'retry-after': 1 }])).end(),
  ),
  'registry 5xx': inRegistry((response, _, { oneOf }) => response.writeHead(oneOf([500, 502, 503, 504])).end('<html>')),
  'registry stalls': inRegistry(() => undefined),
  'registry replies cut off': inRegistry(cutOff),
  'a rejected push': atPush('reject'),
  'a push that loses a race': atPush('race'),
  'a push whose reply is lost': atPush('lose-reply'),
};

/** These come at some moment after the change. */
export const SUDDEN_FAULTS = {
  async 'kill -9'(world) {
    await world.stop('SIGKILL');
    world.start();
  },
  'an API server restart': () => promisify(execFile)('lab-restart-api-server'),
};
