import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
    maxWorkers: 2,
    experimental: { fsModuleCache: true, fsModuleCachePath: '.cache/vitest' },
    projects: [
      { extends: true, test: { name: 'quick', include: ['{src,test}/**/*.test.ts'], exclude: ['test/full/**'] } },
      // Virtual machines, the peer and long runs.
      {
        extends: true,
        test: { name: 'full', include: ['test/full/**/*.test.ts'], testTimeout: 900_000, hookTimeout: 900_000 },
      },
    ],
  },
});
