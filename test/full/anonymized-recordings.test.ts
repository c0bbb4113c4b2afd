// The recordings of real BMCs, through the code that replaces secrets, serials and addresses.
import { readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { anonymize } from '../../src/base/anonymize.ts';
import type { Json } from '../../src/base/json.ts';
import { recordingFormat } from '../../src/base/recording.ts';
import { fileForTest } from '../support/cli.ts';
import { driversForTest, noAbort } from '../support/drivers.ts';
import { lacksShared, sharedPath } from '../support/shared.ts';

const missing = lacksShared('redfish');
const machines: Record<string, any> = missing
  ? {}
  : JSON.parse(readFileSync(sharedPath('redfish', 'expected.json'), 'utf8')).machines;

async function outlineOf(file: string, redfish_system_id: string) {
  const { startReplay } = await import(sharedPath('redfish', 'replay.mjs'));
  const { url, close } = await startReplay(file);
  onTestFinished(close);
  const { inspect } = driversForTest().redfish({ redfish_address: url, redfish_system_id });
  const { cpu, memory, disks, interfaces, system_vendor } = (await inspect.collect!(noAbort)).inventory as any;
  return [
    cpu,
    memory?.physical_mb,
    disks?.map(({ size }: any) => size),
    interfaces?.length,
    system_vendor?.manufacturer,
  ];
}

describe.skipIf(missing)('a recording that is made fit to pass on', () => {
  const personal =
    /^(\w*SerialNumber|\w*ServiceTag|\w*UUID|\w*GUID|\w*MACAddress|DurableName|HostName|FQDN|Address|Gateway|LicenseKey)$/i;

  test.each(Object.keys(machines))('%s loses what names the machine, and still describes it', async (file) => {
    const text = gunzipSync(readFileSync(sharedPath('redfish', file))).toString();
    const values = new Set<string>();
    const resources = JSON.parse(text, (key, value) => {
      const isTelling = typeof value === 'string' && /^\S{7,}$/.test(value) && /[1-9].*\d|\d.*[1-9]/.test(value);
      if (isTelling && personal.test(key) && !/^0?1234567890?$/.test(value)) values.add(value.toLowerCase());
      return value;
    });
    const exchanges = Object.entries<Json>(resources).map(([path, answer]) => ({
      method: 'GET',
      path,
      status: 200,
      answer,
    }));
    const safe = await anonymize({ format: recordingFormat, node: {}, checks: [], stand_ins: [], exchanges }, {});
    const result = JSON.stringify(safe).toLowerCase();
    const spellings = [...values].flatMap((each) =>
      /^(\w\w:){5}/.test(each) ? [each, each.replaceAll(':', '')] : each,
    );
    expect(values.size).toBeGreaterThan(2);
    expect(spellings.filter((each) => result.includes(each))).toEqual([]);

    // Links still lead somewhere, and values that differed still differ.
    const copy = fileForTest(
      file,
      gzipSync(JSON.stringify(Object.fromEntries(safe.exchanges.map(({ path, answer }) => [path, answer])))),
    );
    const at = exchanges.findIndex(({ path }) => path === machines[file].systems[0].path);
    expect(await outlineOf(copy, safe.exchanges[at]!.path)).toEqual(
      await outlineOf(sharedPath('redfish', file), exchanges[at]!.path),
    );
  });
});
