import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { inOrder, redfishNode, ruleFor, step } from '../support/inspection.ts';
import { operate, story } from '../support/lab.ts';
import { lacksPeer, peerCommand } from '../support/peer.ts';
import { folderForTest, serviceForTest } from '../support/service.ts';

test.skipIf(lacksPeer())('the stock CLI runs the three steps by node clean, node service and a runbook', async () => {
  const { url } = await serviceForTest();
  const api = operate(url);
  const options = { cwd: folderForTest(), env: { OS_AUTH_TYPE: 'none', OS_ENDPOINT: url } };
  const baremetal = async (...args: string[]) =>
    (await run(peerCommand, ['run', 'baremetal', ...args], options)).stdout;
  const { machine, uuid } = await redfishNode(api);
  await ruleFor(api, uuid, [['extend-attribute', ['/extra/runs', 1]]]);
  const steps = [
    step('inspect.inspect', { data_handling: 'merge' }),
    step('inspect.run_hooks', { hooks: 'cpus' }),
    step('inspect.apply_rules'),
  ];

  /** `inspect` sets memory_mb, `run_hooks` sets cpus, and two of the three run the rule. */
  async function expectAllThree(state: string, ...args: string[]) {
    await api.set(uuid, 'properties', {});
    await api.set(uuid, 'extra', {});
    await baremetal('node', ...args, uuid);
    expect(await api.settled(uuid)).toMatchObject({
      provision_state: state,
      properties: { memory_mb: 8192, cpus: 4 },
      extra: { runs: [1, 1] },
    });
  }

  const name = 'CUSTOM_REFRESH_INVENTORY';
  await baremetal('runbook', 'create', '--name', name, '--steps', JSON.stringify(inOrder(...steps)));
  await baremetal('node', 'add', 'trait', uuid, name);
  await expectAllThree('manageable', 'clean', '--clean-steps', JSON.stringify(steps));
  await expectAllThree('manageable', 'clean', '--runbook', name);
  await api.drive(uuid, 'adopt');
  await expectAllThree('active', 'service', '--service-steps', JSON.stringify(steps));
  await expectAllThree('active', 'service', '--runbook', name);

  expect(JSON.parse(await baremetal('node', 'inventory', 'save', uuid)).inventory.memory.physical_mb).toBe(8192);
  expect(story(machine)).toEqual([]);
});
