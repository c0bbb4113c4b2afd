import { expect, test } from 'vitest';
import type { Node } from '../src/model/node.ts';
import { defaultSettings } from '../src/model/settings/index.ts';
import { bootOffer } from '../src/netboot/dhcp/offer.ts';
import { bootOptions } from '../src/openstack/neutron/dhcp.ts';

const url = 'http://192.0.2.1:7385';
const script = `tag:ipxe,67=${url}/netboot/boot.ipxe`;
const tftp = (host: string) => [`66=${host}`, `150=${host}`, `255=${host}`];

test.each([
  { boot: 'ipxe', mode: 'bios', wanted: ['tag:!ipxe,67=undionly.kpxe', script, ...tftp('192.0.2.1')] },
  {
    boot: 'ipxe',
    mode: 'uefi',
    set: { 'dhcp.interface': 'eth1' },
    wanted: ['tag:!ipxe,67=ipxe-x86_64.efi', script, ...tftp('192.0.2.1')],
  },
  {
    boot: 'ipxe',
    arch: 'aarch64',
    set: { 'pxe.ipxe_bootfile_name_by_arch': { aarch64: 'arm.efi' }, 'pxe.tftp_server': '192.0.2.9' },
    wanted: ['tag:!ipxe,67=arm.efi', script, ...tftp('192.0.2.9')],
  },
  { boot: 'pxe', mode: 'bios', wanted: ['67=grub-bios.kpxe', ...tftp('192.0.2.1')] },
  { boot: 'http', wanted: [`67=${url}/netboot/loaders/grub-x86_64.efi`, '60=HTTPClient'] },
  { boot: 'http-ipxe', mode: 'bios', wanted: ['tag:!ipxe,67=undionly.kpxe', script, ...tftp('192.0.2.1')] },
  { boot: 'pxe', at: 'http://[2001:db8::1]', wanted: ['59=tftp://[2001:db8::1]/grub-x86_64.efi'] },
  {
    boot: 'pxe',
    at: 'http://boot.example',
    wanted: ['67=grub-x86_64.efi', '66=boot.example', '59=tftp://boot.example/grub-x86_64.efi'],
  },
])('the boot options of %j', ({ boot, mode = null, arch, set, at = url, wanted }) => {
  const node = { boot_interface: boot, boot_mode: mode, properties: { cpu_arch: arch }, instance_info: {} };
  const options = bootOptions(bootOffer(node as unknown as Node, { ...defaultSettings, ...set }, at));
  expect(options.map(({ opt_name, opt_value }) => `${opt_name}=${opt_value}`)).toEqual(wanted);
});
