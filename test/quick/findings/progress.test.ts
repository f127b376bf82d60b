import { afterEach, expect, test, vi } from 'vitest';
import { Progress } from '../../../src/cli/output.js';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test('the last line shows when nothing follows it, but not once the work is done', () => {
  vi.useFakeTimers();
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const progress = new Progress();
  progress.show('0 of 2');
  progress.show('1 of 2');
  vi.runAllTimers();
  progress.show('2 of 2');
  progress.clear();
  vi.runAllTimers();
  expect(write.mock.calls.join().match(/\d of 2/g)).toEqual(['1 of 2']);
});
