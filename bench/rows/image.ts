// The step deploy.write_image of a real deploy, by the service's own record, with the agent in a process of its own.
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { sleep } from '../../src/base/clock.ts';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { type LabMachine, startLab } from '../../src/lab/index.ts';
import type { OperationView } from '../../src/model/operation-view.ts';
import { readBootSettingsFromCd } from '../../src/ramdisk/index.ts';
import { type Image, offerImage } from '../images.ts';
import { startChild } from '../processes.ts';
import { type Row, secondsOf, withScope } from '../row.ts';
import { type Service, startWrought } from '../services.ts';

const diskOf = ({ hardware }: LabMachine): string => hardware.disks[0]?.path ?? '';

/** `source` is the setting image_download_source. */
function secondsToWrite(
  { api }: Service,
  machine: LabMachine,
  image: Image,
  source: 'http' | 'local',
): Promise<number> {
  return withScope(async (scope) => {
    const { bmc, hardware, faults } = machine;
    faults.hangsIn = 'kernel';
    const uuid = await api.enroll(machine, { instance_info: { ...image.instanceInfo, image_download_source: source } });
    await api.drive(uuid, 'manage');
    await api.drive(uuid, 'provide');
    await api.start(uuid, 'active');

    async function until<T>(look: (deploy: OperationView) => T | undefined | null | false): Promise<T> {
      for (; ; await sleep(500)) {
        const path = `/wrought/v1/nodes/${uuid}/operations?limit=1`;
        const [deploy] = (await api.call<{ operations: [OperationView] }>('GET', path)).operations;
        const found = look(deploy);
        if (found) return found;
        if (deploy.error) throw new Error(deploy.error);
      }
    }
    const medium = await until(() => machine.machine.isOn() && bmc.state.medium);
    const settings = await readBootSettingsFromCd(medium, AbortSignal.timeout(60_000));
    const argument = JSON.stringify({ settings, machine: { ...hardware, bootMode: 'bios' } });
    startChild(scope, join(scope.folder(), 'agent.log'), process.execPath, [
      packagePath('.bench', 'agent.js'),
      argument,
    ]);
    const step = await until(({ steps }) =>
      steps.find(({ id, status }) => id === 'deploy.write_image' && status === 'done'),
    );
    await image.checkOn(diskOf(machine));
    return (Date.parse(step.ended_at ?? '') - Date.parse(step.started_at ?? '')) / 1000;
  });
}

const secondsOfDd = (image: Image, ...flags: string[]): Promise<number> =>
  withScope((scope) =>
    secondsOf(() =>
      run('dd', [`if=${image.path}`, `of=${join(scope.folder(), 'disk')}`, 'bs=4M', 'conv=fsync', ...flags]),
    ),
  );

export const image: Row = {
  name: 'image',
  summary: 'The agent writes and hashes a raw image of 2 GiB: one full of data, and one nine tenths empty',
  async run(bench, scope) {
    const mibs = bench.small ? 320 : 2048;
    const full = await offerImage(scope, mibs);
    const sparse = await offerImage(scope, mibs, (index) => index % 160 < 16);
    const service = await startWrought(scope, { set: { 'conductor.automated_clean': false } });
    await bench.repeat(async (each) => {
      const lab = await startLab({ dir: each.folder(), machines: 2, bootMode: 'bios' });
      each.defer(() => lab.close());
      const [first, second] = lab.machines as [LabMachine, LabMachine];
      const openssl = await secondsOf(() => run('openssl', ['dgst', '-sha256', full.path]));
      const [dd, direct] = [await secondsOfDd(full), await secondsOfDd(full, 'oflag=direct')];
      const whole = await secondsToWrite(service, first, full, 'http');
      // So that there is old data to be zeroed, and none of it in the page cache.
      await run('dd', [`if=${diskOf(first)}`, 'iflag=nocache', 'count=0']);
      await rename(diskOf(first), diskOf(second));
      const dataOnly = await secondsToWrite(service, second, sparse, 'local');
      const work = 'a full image, from loopback';
      return [
        {
          work,
          unit: 's',
          wrought: whole,
          other: Math.max(dd, openssl),
          against: 'the slower of dd and openssl',
          target: { atMost: 1.2 },
        },
        { work: 'the same, against dd alone', unit: 's', wrought: whole, other: dd, against: 'dd conv=fsync' },
        {
          work: 'the same, against dd past the cache',
          unit: 's',
          wrought: whole,
          other: direct,
          against: 'oflag=direct',
        },
        { work: 'the same, against openssl alone', unit: 's', wrought: whole, other: openssl, against: 'openssl dgst' },
        {
          work: 'nine tenths empty, from the cache, over old data',
          unit: 's',
          wrought: dataOnly,
          other: whole,
          against: 'the full image',
          target: { atMost: 1 / 5 },
        },
      ];
    });
  },
};
