import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Beside test/full, these are too slow for the three minutes that the quick tests may take. */
const slow = [
  'test/full/**/*.test.ts',
  'test/!(cli|provision|stored-formats).test.ts',
  'test/agent/{stock-agent,tls,write-image}.test.ts',
  'test/api/{concurrency,fuzz,idempotency,metal3,roles}.test.ts',
  'test/hardware/{console,ipmi,pyghmi,quirks,steps}.test.ts',
  'test/hosts/{confirmations,life,lost-key}.test.ts',
  'test/import-ironic/{classic-drivers,import}.test.ts',
  'test/inspection/{history,steps}.test.ts',
];

/** These run inside a cloud's network. test/full/openstack.test.ts starts them there. */
const needCloud = process.env.WROUGHT_CLOUD ? [] : ['test/full/cloud/**'];

/** One of these that started late would run alone at the end. */
const longest =
  /full\/(qemu-(cli|disks|lab)|network-boot|crash-everywhere|differential|chaos|tenants-apart|tempest|openstack)\./;

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => Number(longest.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(b) - rank(a));
  }
}

export default defineConfig({
  test: {
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
    // Tests often wait, so two workers would leave two cores idle for a quarter of the time.
    // A cloud has one seat, and --maxWorkers does not reach the projects below.
    maxWorkers: process.env.WROUGHT_CLOUD ? 1 : 4,
    sequence: { sequencer: LongestFirst },
    // Node reads this file at every start, which doubles the time of a short command.
    env: { NODE_EXTRA_CA_CERTS: '' },
    experimental: { fsModuleCache: true, fsModuleCachePath: '.cache/vitest' },
    projects: [
      { extends: true, test: { name: 'quick', include: ['{src,test}/**/*.test.ts'], exclude: slow } },
      {
        extends: true,
        test: { name: 'full', include: slow, exclude: needCloud, testTimeout: 900_000, hookTimeout: 900_000 },
      },
    ],
  },
});
