import { defineConfig } from 'vitest/config';

// The time-outs only end a test that hangs. No test measures speed.
export default defineConfig({
  test: {
    globalSetup: 'test/support/build.ts',
    projects: [
      { test: { name: 'quick', include: ['test/quick/**/*.test.ts'], testTimeout: 120_000, hookTimeout: 120_000 } },
      {
        test: {
          name: 'real',
          include: ['test/real/**/*.test.ts'],
          setupFiles: 'test/support/require-lab.ts',
          // Some files restart the API server or install cluster-wide objects.
          fileParallelism: false,
          testTimeout: 360_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
});
