import { expect, test } from 'vitest';
import { parseBmcAddress } from './bmc-address.ts';

const parse = (address: string) => parseBmcAddress(address, { bare: 'ipmi' });
const system = '/redfish/v1/Systems/System.Embedded.1';

test.each([
  ['bmc.example', { ipmi_address: 'bmc.example' }],
  ['bmc.example:6230', { ipmi_address: 'bmc.example', ipmi_port: 6230 }],
  ['ipmi:192.0.2.5', { ipmi_address: '192.0.2.5' }],
  ['2001:db8::5', { ipmi_address: '2001:db8::5' }],
  ['libvirt://[2001:db8::5]:6230/', { ipmi_address: '2001:db8::5', ipmi_port: 6230 }],
  ['IPMI://192.0.2.5?privilegelevel=OPERATOR', { ipmi_address: '192.0.2.5', ipmi_priv_level: 'OPERATOR' }],
])('%s is IPMI', (address, driver_info) => {
  expect(parse(address).driver).toBe('ipmi');
  expect(parse(address).driver_info).toEqual(driver_info);
});

test.each([
  ['redfish', 'redfish', 'ipxe', 'https'],
  ['redfish+http', 'redfish', 'ipxe', 'http'],
  ['redfish-virtualmedia+https', 'redfish', 'redfish-virtual-media', 'https'],
  ['redfish-uefihttp', 'redfish', 'redfish-https', 'https'],
  ['ilo5-redfish', 'redfish', 'ipxe', 'https'],
  ['ilo5-virtualmedia+http', 'redfish', 'redfish-virtual-media', 'http'],
  ['idrac-redfish', 'idrac', 'ipxe', 'https'],
  ['idrac-virtualmedia', 'idrac', 'idrac-redfish-virtual-media', 'https'],
  ['http', 'redfish', undefined, 'http'],
])('%s://', (scheme, driver, boot, transport) => {
  const fields = parse(`${scheme}://bmc.example:8443${system}`);
  expect([fields.driver, fields.interfaces.boot_interface]).toEqual([driver, boot]);
  expect(fields.driver_info).toEqual({ redfish_address: `${transport}://bmc.example:8443`, redfish_system_id: system });
});

test('the service root names no system, and the options reach driver_info', () => {
  const options = { bare: 'redfish', username: 'root', password: 'x', verifyCertificate: false } as const;
  expect(parseBmcAddress('192.0.2.5/redfish/v1/', options).driver_info).toEqual({
    redfish_address: 'https://192.0.2.5',
    redfish_username: 'root',
    redfish_password: 'x',
    redfish_verify_ca: false,
  });
});

test.each([
  ['redfish://root:hunter2@bmc.example', /no user name or password/],
  ['root:hunter2', /no valid host/],
  ['redfsh://bmc.example', /Did you mean "redfish"/],
  ['idrac://bmc.example', /Use idrac-redfish:/],
  ['ipmi+http://bmc.example', /not supported/],
  ['bmc.example:70000', /from 1 to 65535/],
  ...['', '192.0.2', '192.0.2.256', '192.0.2.010', 'bmc 1', 'redfish://'].map(
    (each) => [each, /no valid host/] as const,
  ),
])('refuses %j', (address, message) => {
  expect(() => parse(address)).toThrow(message);
  expect(() => parse(address)).not.toThrow(/hunter2/);
});
