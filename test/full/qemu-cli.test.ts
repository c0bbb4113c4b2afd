// Ironic's own command line takes a virtual machine through its whole life.
import { describe, expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { story } from '../support/lab.ts';
import { lacksPeer, peerCommand } from '../support/peer.ts';
import { folderForTest } from '../support/service.ts';
import { fastTrack, gib, guestForTest, metadataOnly, onlySomeGuests, tenantImageForTest } from './qemu-guests.ts';

const pairs = (flag: string, values: object) => Object.entries(values).flatMap((pair) => [flag, pair.join('=')]);
const signatures = async (disk: string) => (await run('wipefs', ['--noheadings', '--output', 'TYPE', disk])).stdout;

describe.skipIf(lacksPeer())('the stock baremetal CLI', () => {
  test.for([
    { bootMode: 'uefi', set: {}, boots: ['agent', 'agent', 'agent', 'disk', 'agent'] },
    { bootMode: 'bios', set: { ...metadataOnly, ...fastTrack }, boots: ['agent', 'disk', 'agent'] },
  ] as const)(
    'inspects, deploys and undeploys a machine in $bootMode mode',
    async ({ bootMode, set, boots }, { skip }) => {
      skip(onlySomeGuests && bootMode === 'uefi', 'Five boots: WROUGHT_ALL_GUESTS=1 runs it.');
      const { service, machine, tenantReport } = await guestForTest({ bootMode }, set);
      const image = await tenantImageForTest('whole-disk');
      const { hardware, node } = machine;
      const disk = hardware.disks[0]!;
      const options = { cwd: folderForTest(), env: { OS_AUTH_TYPE: 'none', OS_ENDPOINT: service.url } };
      const cli = async (...args: string[]) => (await run(peerCommand, ['run', 'baremetal', ...args], options)).stdout;
      const state = async () => JSON.parse(await cli('node', 'show', node.name, '-f', 'json')).provision_state;

      const created = await cli(
        ...`node create -f json --name ${node.name} --driver redfish`.split(' '),
        ...'--boot-interface redfish-virtual-media --inspect-interface agent'.split(' '),
        ...pairs('--driver-info', node.driver_info),
        ...pairs('--property', { capabilities: `boot_mode:${bootMode}` }),
      );
      await cli('node', 'manage', node.name, '--wait');
      await cli('node', 'inspect', node.name, '--wait');

      const { inventory } = JSON.parse(await cli('node', 'inventory', 'save', node.name));
      expect(inventory).toMatchObject({
        cpu: { architecture: 'x86_64', count: hardware.cpus },
        memory: { physical_mb: hardware.memoryMib },
        disks: [{ name: '/dev/nvme0n1', size: 4 * gib, serial: disk.serial }],
        interfaces: [{ mac_address: hardware.macs[0], ipv4_address: '10.0.2.15' }],
        system_vendor: {
          manufacturer: hardware.manufacturer,
          serial_number: hardware.serial,
          system_uuid: hardware.uuid,
        },
        boot: { current_boot_mode: bootMode },
      });
      const ports = await cli('port', 'list', '--node', JSON.parse(created).uuid, '-f', 'value', '-c', 'address');
      expect(ports.trim()).toBe(hardware.macs[0]);

      await cli('node', 'provide', node.name, '--wait');
      await cli('node', 'set', node.name, ...pairs('--instance-info', image.instanceInfo));
      const configDrive = JSON.stringify({ meta_data: { hostname: `web-${bootMode}` } });
      await cli('node', 'deploy', node.name, '--config-drive', configDrive, '--wait');
      expect(await state()).toBe('active');
      expect(await tenantReport()).toEqual([
        'root=/dev/nvme0n1p3',
        `firmware=${bootMode}`,
        `hostname=web-${bootMode}`,
        'ready',
      ]);
      expect(await signatures(disk.path)).toContain('gpt');

      await cli('node', 'undeploy', node.name, '--wait');
      expect(await state()).toBe('available');
      expect(await signatures(disk.path)).toBe('');
      expect(story(machine).filter((event) => !event.startsWith('power'))).toEqual(boots);
    },
  );
});
