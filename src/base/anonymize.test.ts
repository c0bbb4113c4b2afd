import { expect, test } from 'vitest';
import { anonymize } from './anonymize.ts';
import type { Json, JsonObject } from './json.ts';
import { type Exchange, recordingFormat } from './recording.ts';

const own = { redfish_address: 'https://bmc-r12.corp.test:8443', redfish_username: 'root', redfish_password: 'calvin' };

const anonymized = async (...exchanges: Partial<Exchange>[]) =>
  (
    await anonymize(
      {
        format: recordingFormat,
        node: {},
        checks: [],
        stand_ins: [],
        exchanges: exchanges.map((each) => ({ method: 'GET', path: '/redfish/v1/', status: 200, ...each })),
      },
      own,
    )
  ).exchanges;

test.each<[string, JsonObject, string[]]>([
  ['the password in a message', { Message: 'Wrong password calvin for root.' }, ['calvin']],
  ['a password by its key', { Attributes: { SysPassword: 'abc', 'SNMP.1.AgentCommunity': 'pub' } }, ['abc', 'pub"']],
  ['a licence', { LicenseKey: 'AAAAA-BBBBB' }, ['AAAAA']],
  ['a certificate', { Text: '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----' }, ['MIIB']],
  ['a serial in a path and a key', { SerialNumber: 'BQWF741 ', Id: '/Systems/bqwf741', BQWF741: 1 }, ['bqwf741']],
  ['a service tag of letters in a name', { SKU: 'GHXKQLM', Name: 'idrac-GHXKQLM' }, ['ghxkqlm']],
  ['a serial that is a number', { SerialNumber: 4711081542 }, ['4711081542']],
  ['a MAC in each spelling', { MACAddress: 'B4:96:91:AA:0B:0C', Name: 'b4-96-91-aa-0b-0c B49691AA0B0C' }, ['0b']],
  ['a MAC in a boot option', { UefiDevicePath: 'Pci(0x0)/MAC(B49691AA0B0C,0x1)' }, ['b49691']],
  ['a port name', { Address: '20:00:00:25:b5:aa:00:0f', DurableName: '5000C500A1B2C3D4' }, ['b5:aa', 'a1b2c3']],
  ['a UUID', { Oem: ['4c4c4544-0048-5810-804b-c7c04f514c4d'] }, ['4c4c']],
  ['addresses', { Message: 'From 10.1.2.3, and fe80::b696:91ff:feaa:b0c%eth0.' }, ['10.1.2.3', 'b696']],
  [
    'host names',
    { HostName: 'db7', FQDN: 'db7.corp.test', Message: 'bmc-r12.corp.test is db7.corp.test' },
    ['corp', 'db7'],
  ],
  ['a medium', { Image: 'https://u:pw@files.corp.test/boot/s3cr3t/a.iso?sig=xyz' }, ['corp', 'pw@', 's3cr3t', 'xyz']],
  ['a share', { Image: '//nas.corp.test/isos/a.iso', Other: { Image: 'nas2.corp.test:/isos/a.iso' } }, ['corp']],
  ['people', { UserName: 'jane', Text: 'Ask jane@corp.test.' }, ['jane']],
])('%s is replaced', async (_what, answer, gone) => {
  const text = JSON.stringify((await anonymized({ answer }))[0]?.answer).toLowerCase();
  for (const each of gone) expect(text).not.toContain(each.toLowerCase());
});

test.each<Json>([
  { FirmwareVersion: '7.10.30.1', BiosVersion: '2.1.0.4' },
  { SerialNumber: '          ', SKU: 'To be filled by O.E.M.', MACAddress: '00:00:00:00:00:00' },
  { Address: '0.0.0.0', SubnetMask: '255.255.255.0', DateTime: '2026-01-02T10:11:12+00:00' },
  { '@odata.id': '/redfish/v1/Managers/bmc', MinPasswordLength: 8, SerialConsole: { ServiceEnabled: true } },
  { '@odata.id': '/redfish/v1/Systems/1/Storage/Drives/Disk.Bay.0:Enclosure.Internal.0-1', Image: null },
])('%j stays', async (answer) => {
  expect((await anonymized({ answer }))[0]?.answer).toEqual(answer);
});

test('a session keeps one stand-in for its id and one for its token', async () => {
  const sessions = '/redfish/v1/SessionService/Sessions';
  const [opened, closed] = await anonymized(
    {
      method: 'POST',
      path: sessions,
      body: { UserName: 'root', Password: 'calvin' },
      headers: { location: `https://bmc-r12.corp.test:8443${sessions}/77`, 'x-auth-token': 'tokenoftheday' },
      answer: { '@odata.id': `${sessions}/77`, Id: '77' },
    },
    { method: 'DELETE', path: `${sessions}/77`, answer: 'Goodbye, tokenoftheday' },
  );
  expect(JSON.stringify([opened, closed])).not.toMatch(/77|root|calvin|corp|oftheday/);
  expect(opened?.headers?.location).toBe(`https://bmc.example${closed?.path}`);
  expect(opened?.answer).toEqual({ '@odata.id': closed?.path, Id: closed?.path.split('/').at(-1) });
  expect(closed?.answer).toBe(`Goodbye, ${opened?.headers?.['x-auth-token']}`);
});

test('a BIOS setting that only its registry calls a password is replaced', async () => {
  const [write] = await anonymized(
    { body: { Attributes: { SETUP001: 'open sesame', NumLock: 'On' } } },
    { answer: { Attributes: [{ AttributeName: 'SETUP001', Type: 'Password' }] } },
  );
  expect(write?.body).toEqual({ Attributes: { SETUP001: expect.stringMatching(/^secret-\d+$/), NumLock: 'On' } });
});
