import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderForTest } from '../../test/support/service.ts';
import { loadSettings } from './settings.ts';

function file(content: string | Buffer) {
  const config = join(folderForTest(), 'wrought.toml');
  writeFileSync(config, content);
  return config;
}

const sample = 'host = "café"\n[conductor]\nautomated_clean = false\nshards = ["a", "b"]\n';

test('a flag beats a variable, which beats the file', () => {
  const config = file('[conductor]\nmax_concurrent_clean = 1\nmax_concurrent_deploy = 1\nworkers_pool_size = 1\n');
  const environment = {
    WROUGHT_CONDUCTOR_MAX_CONCURRENT_DEPLOY: '2',
    WROUGHT_CONDUCTOR_WORKERS_POOL_SIZE: '2',
    WROUGHT_URL: 'not ours',
  };
  expect(loadSettings({ config, set: ['conductor.workers_pool_size=3'] }, environment)).toMatchObject({
    'conductor.max_concurrent_clean': 1,
    'conductor.max_concurrent_deploy': 2,
    'conductor.workers_pool_size': 3,
  });
});

test("values can be written in Ironic's syntax", () => {
  const set = [
    'conductor.automated_clean=False',
    'conductor.verify_step_priority_override=inspect.inspect:5',
    'fake.deploy_delay=5,2',
    'DEFAULT.host=a',
  ];
  expect(loadSettings({ set }, {})).toMatchObject({
    'conductor.automated_clean': false,
    'conductor.verify_step_priority_override': { 'inspect.inspect': 5 },
    'fake.deploy_delay': [2, 5],
    host: 'a',
  });
});

test.each([
  ['a byte order mark', `\ufeff${sample}`],
  ['Windows line ends', sample.replaceAll('\n', '\r\n')],
  ['old Mac line ends', sample.replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\ufeff${sample}`, 'utf16le')],
  ['capitals', sample.replace('[conductor]', '[Conductor]').replace('host', 'HOST')],
])('a file with %s reads the same', (_, content) => {
  expect(loadSettings({ config: file(content) }, {})).toMatchObject({
    host: 'café',
    'conductor.automated_clean': false,
    'conductor.shards': ['a', 'b'],
  });
});

test('a mistake is refused with its source and its fix', () => {
  expect(() => loadSettings({ set: ['conductor.automatd_clean=1'] }, {})).toThrow(
    /--set.*Did you mean "conductor.automated_clean"/,
  );
  expect(() => loadSettings({}, { WROUGHT_CONDUCTOR_AUTOMATD_CLEAN: '1' })).toThrow(
    /Did you mean "WROUGHT_CONDUCTOR_AUTOMATED_CLEAN"/,
  );
  expect(() => loadSettings({ set: ['conductor.automated_clean=maybe'] }, {})).toThrow(
    /automated_clean .* must be true or false/,
  );
  expect(() => loadSettings({ set: ['nonsense'] }, {})).toThrow(/section.key=value/);
  expect(() => loadSettings({ config: file(Buffer.from(sample, 'latin1')) }, {})).toThrow(/Save it as UTF-8/);
});

test('a broken line is named, but not quoted', () => {
  const load = () => loadSettings({ config: file('[database]\nconnection = postgres://u:hunter2@h/d\n') }, {});
  expect(load).toThrow(/line 2.*needs quotes/);
  expect(load).not.toThrow(/hunter2/);
  expect(() => loadSettings({ config: file('host =\u00a0"a"\n') }, {})).toThrow(/line 1.*no-break space/);
});
