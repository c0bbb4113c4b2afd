import { expect, test } from 'vitest';
import { contradiction } from './machine-identity.ts';

const uuid = '4c4c4544-0035-3410-8050-c6c04f314733';

test.each([
  ['the same values in another case', { uuid: uuid.toUpperCase(), serials: ['AB12'] }, { uuid, serial: ' ab12 ' }],
  [
    'a UUID in the other byte order',
    { uuid: '44454c4c-3500-1034-8050-c6c04f314733', serials: [] },
    { uuid, serial: 'AB12' },
  ],
  ['a service tag kept in the SKU', { uuid, serials: ['CNIVC0014M0388', 'F54P1G3'] }, { uuid, serial: 'F54P1G3' }],
  [
    'filler at the BMC',
    { uuid: '00000000-0000-0000-0000-000000000000', serials: ['          ', 'To be filled by O.E.M.'] },
    { uuid, serial: 'AB12' },
  ],
  [
    'filler in SMBIOS',
    { uuid, serials: ['AB12'] },
    { uuid: '03000200-0400-0500-0006-000700080009', serial: '0123456789' },
  ],
  ['nothing known', { uuid: null, serials: [] }, { uuid: null, serial: null }],
])('%s is no contradiction', (_, bmc, agent) => {
  expect(contradiction(bmc, agent)).toBeNull();
});

test('either value alone contradicts, and both sides are named', () => {
  const other = uuid.replace(/3$/, '4');
  expect(contradiction({ uuid, serials: ['AB12'] }, { uuid: other, serial: 'AB12' })).toBe(
    `its system UUID is ${other}, but the BMC's is ${uuid}`,
  );
  expect(contradiction({ uuid, serials: ['AB12'] }, { uuid, serial: 'AB13' })).toBe(
    "its serial number is AB13, but the BMC's is AB12",
  );
});
