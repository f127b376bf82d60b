import { figure } from './measure.js';

/** `run` gives the seconds and megabytes for a size. Neither may grow faster than the size. */
export async function inProportion(what, size, scale, run) {
  const [small, large] = [await run(size), await run(size * scale)];
  figure(`${scale} times the ${what}: time`, large.seconds / small.seconds, 'times', scale);
  figure(`${scale} times the ${what}: memory`, large.megabytes / small.megabytes, 'times', scale);
}
