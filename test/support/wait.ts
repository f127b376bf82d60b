import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` gives something truthy, and gives that. The limit only ends a test that hangs. */
export async function until(what, probe, limit = 110_000) {
  let failure;
  for (const deadline = Date.now() + limit; Date.now() < deadline; await sleep(50)) {
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      failure = error;
    }
  }
  throw new Error(`gave up waiting until ${what}`, { cause: failure });
}
