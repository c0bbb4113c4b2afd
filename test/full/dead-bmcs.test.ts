import { expect, test } from 'vitest';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

test('healthy machines are provisioned, and their power is watched, while a hundred BMCs hang', async () => {
  const service = await serviceForTest({
    set: { ...lab.labSettings, ...lab.crowdSettings, 'conductor.sync_power_state_interval': 1 },
  });
  const api = lab.operate(service.url);
  const { machines } = await lab.labForTest({ machines: 105 });
  const image = await lab.imageForTest();
  const uuids = await Promise.all(machines.map((machine) => lab.makeManageable(api, machine)));

  // The stuck ones come first in every queue, and are more than the fleet may clean at once.
  for (const { bmc } of machines.slice(0, 100)) bmc.faults.condition = 'hung';
  const stuck = uuids.slice(0, 60);
  await Promise.all(stuck.map((uuid) => api.start(uuid, 'provide')));
  await Promise.all(
    uuids.slice(100).map(async (uuid, index) => {
      const machine = machines[100 + index]!;
      await api.drive(uuid, 'provide');
      await lab.deploy(api, uuid, image);
      await lab.expectRunning(machine, image);
      await machine.machine.powerOff();
      await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power off');
    }),
  );
  // Not one of them had to be given up to make way.
  for (const uuid of stuck) expect((await api.node(uuid)).provision_state).toMatch(/^clean(ing| wait)$/);
});
