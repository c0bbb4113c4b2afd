import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { columnsOf } from './columns.ts';
import { writeDelimited } from './delimited.ts';
import { readFile } from './read.ts';
import { writeWorkbook } from './workbook.ts';

const grid = [
  ['name', 'bmc', 'password', 'room'],
  ['a', '192.0.2.1', '0123', 'Süd – 1'],
  ['b', '192.0.2.2', 'x"y', ''],
];
const lines = (separator: string) => grid.map((cells) => cells.join(separator));
const csv = `${lines(',').join('\n')}\n`;
const read = (content: string | Uint8Array, sheet?: string) => readFile(Buffer.from(content), sheet);
const workbookOf = (cells: string[][]) => buffer(writeWorkbook(cells));
const workbook = await workbookOf(grid);

function changedWorkbook(change: (parts: Record<string, string>) => void) {
  const unpacked = Object.entries(unzipSync(workbook));
  const parts = Object.fromEntries(unpacked.map(([name, part]) => [name, strFromU8(part)]));
  change(parts);
  return zipSync(Object.fromEntries(Object.entries(parts).map(([name, xml]) => [name, strToU8(xml)])), { level: 1 });
}
const firstSheet = 'xl/worksheets/sheet1.xml';

test.each<[string, string | Uint8Array, number[]]>([
  ['commas', csv, [2, 3]],
  ['semicolons, a mark and CRLF', `\ufeff${lines(';').join('\r\n')}`, [2, 3]],
  ['tabs in UTF-16', Buffer.from(`\ufeff${lines('\t').join('\r')}`, 'utf16le'), [2, 3]],
  ['UTF-16 with no mark', Buffer.from(csv, 'utf16le').swap16(), [2, 3]],
  ['Windows-1252', Buffer.from(csv.replace('–', '\x96'), 'latin1'), [2, 3]],
  ['a stated separator', `sep=|\n${lines(' | ').join('\n')}`, [3, 4]],
  ['a title, gaps and a total', `Name: rack 12\n\n${lines(', ').join('\n,,,\n')}\n# spare\nTotal,2`, [5, 7]],
  [
    'quoted tabs',
    grid.map((cells) => cells.map((cell) => `"${cell.replace('"', '""')}"`).join('\t')).join('\n'),
    [2, 3],
  ],
  ['a workbook', await workbookOf([['Rack 12'], [], ...grid]), [4, 5]],
])('reads %s', async (_, content, rows) => {
  const { entries, mistakes } = await read(content);
  expect(mistakes).toEqual([]);
  expect(entries).toEqual(rows.map((row, index) => ({ row, headers: grid[0], values: grid[index + 1] })));
});

test('YAML keeps the spelling of what looks like a number, and knows each line', async () => {
  const text =
    'base: &base {username: root}\nnodes:\n  - <<: *base\n    name: a\n    password: 0123\n    mac: 5254001e0010\n';
  const [entry] = (await read(text)).entries;
  expect(entry).toMatchObject({ values: ['root', 'a', '0123', '5254001e0010'], lines: [3, 4, 5, 6] });
});

test.each([
  '[{"name": "a"},\n{"name": "b"}]',
  '{"name": "a"}\n{"name": "b"}',
  '{\n\t"Nodes": [{"name": "a"}, {"name": "b"}]\n}',
  'a: {}\nb: {}',
  '// Rack 12\n[{"name": "a"},\n  // spare\n{"name": "b"}]',
  'nodes:\u00a0\n\u00a0 - name:\u00a0a\n  - name: b',
  'name: a\n---\nname: b',
  '```yaml\n- name: a\n- name: b\n```',
])('finds the nodes of %j', async (text) => {
  expect((await read(text)).entries.map(({ values }) => values)).toEqual([['a'], ['b']]);
});

describe('names the cause, and never a password', () => {
  const laughs = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`).join('\n');
  const twoSheets = changedWorkbook((parts) => {
    const links = 'xl/_rels/workbook.xml.rels';
    parts['xl/worksheets/sheet2.xml'] = parts[firstSheet]!;
    parts[links] = parts[links]!.replace(
      /<Relationship Id="rId1".*?>/,
      (link) => link + link.replace('Id="rId1"', 'Id="old"').replace('sheet1', 'sheet2'),
    );
    parts['xl/workbook.xml'] = parts['xl/workbook.xml']!.replace(
      '</sheets>',
      '<sheet name="Old" sheetId="2" r:id="old"/></sheets>',
    );
  });

  test.each<[string, string | Uint8Array, number | null, RegExp]>([
    ['nothing', ' \n', null, /is empty/],
    ['no header', 'node,192.0.2.1,hunter2,password\n', null, /is a header/],
    ['a separator in a value', 'name,password\na,hunter2,hunter2\n', 2, /Column C has a value, but no header/],
    ['an open quote', 'name,password\n\na,"hunter2\nb,x\n', 3, /quote is not closed/],
    ['a password of unknown encoding', Buffer.from('name,password\na,hunter2\xe4', 'latin1'), 2, /encoding is unknown/],
    ['another code page', Buffer.from('name\n\xf1\xe5\xf0\xe2', 'latin1'), null, /CSV UTF-8/],
    ['XLS', Buffer.from('d0cf11e0a1b11ae1', 'hex'), null, /old XLS/],
    ['half a workbook', workbook.subarray(0, 900), null, /cut short/],
    ['another archive', zipSync({ 'content.xml': strToU8('x') }), null, /no XLSX/],
    ['two tables', twoSheets, null, /"Nodes", "Old". Choose one with --sheet/],
    ['JSON cut short', '[\n{"password": "hunter2', 2, /missing/],
    ['a key twice', '- password: hunter2\n  password: hunter2', 2, /twice/],
    ...['*', '&', '!', '@'].map((sign): [string, string, number, RegExp] => [
      sign,
      `- name: a\n  password: ${sign}hunter2`,
      2,
      /in quotes/,
    ]),
    ['aliases without end', `k0: &k0 [hunter2]\n${laughs}`, null, /aliases/],
    ['an alias of itself', 'nodes: &a [*a]', null, /aliases/],
    ['a manifest', 'apiVersion: v1\nkind: Secret', 1, /wrought apply/],
    ['too many rows', `name\n${'a\n'.repeat(10_001)}`, null, /more than 10000/],
  ])('%s', async (_, content, row, message) => {
    const { mistakes } = await read(content);
    expect(mistakes).toMatchObject([{ row, message: expect.stringMatching(message) }]);
    expect(JSON.stringify(mistakes)).not.toContain('hunter2');
  });

  test('a sheet can be chosen', async () => {
    expect((await read(twoSheets, 'old')).entries).toHaveLength(2);
  });

  test('a workbook that unpacks beyond the limit', async () => {
    const packed = Buffer.from(zipSync({ 'xl/workbook.xml': randomBytes(100_000) }));
    // The size that the directory states for that part.
    packed.writeUInt32LE(2 ** 26 + 1, packed.lastIndexOf('PK\x01\x02') + 24);
    expect((await read(packed)).mistakes[0]?.message).toMatch(/larger than 64 MiB/);
  });
});

test("a workbook's errors and unworked formulas don't pass for empty cells", async () => {
  const cells = '<c r="A4" t="e"><v>#N/A</v></c><c r="B4"><f>B3</f><v/></c><c r="C4"><v>1234</v></c>';
  const bytes = changedWorkbook((parts) => {
    parts[firstSheet] = parts[firstSheet]!.replace('</sheetData>', `<row r="4">${cells}</row></sheetData>`);
  });
  expect((await read(bytes)).entries[2]?.values).toEqual(['#N/A', '#CALC!', '1234', '']);
});

test.each([
  ['Host Name|BMC IP|User|Passwd|MAC Address|Resource Class', 'name bmc username password mac resource_class'],
  ['iDRAC|iLO user|ipmi_password|NIC1 MAC|mac 2|BMC MAC', 'bmc username password mac mac extra.bmc_mac'],
  ['name|hostname|IP|bmc_address|Rack U', 'name extra.hostname extra.ip bmc extra.rack_u'],
  [
    'Driver Info.Redfish Address|properties/cpus|ipmi_port|Ports',
    'driver_info.redfish_address properties.cpus driver_info.ipmi_port extra.ports',
  ],
  ['bmc|BMC URL|pasword|Root password|power_state', 'bmc mistake mistake warning warning'],
])('understands the headers %s', (headers, fields) => {
  const columns = columnsOf(headers.split('|').map((header) => ({ header, looks: new Set() })));
  expect(columns.map(({ field, mistake }) => field ?? (mistake ? 'mistake' : 'warning')).join(' ')).toBe(fields);
});

test('a large workbook is packed as its rows are written, and reads back whole', async () => {
  const rows = Array.from({ length: 400 }, (_, at) => [`n${at}`, randomBytes(1000).toString('hex')]);
  const chunks: Uint8Array[] = await Readable.from(writeWorkbook([['name', 'description'], ...rows])).toArray();
  const whole = Buffer.concat(chunks);
  expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThan(whole.length / 4);
  expect((await read(whole)).entries.map(({ values }) => values)).toEqual(rows);
});

const awkward = [
  '=1+1',
  '@SUM(A1)',
  "'=1",
  '0123',
  '#N/A',
  '_x0041_',
  'a,b;c|d',
  'x"y',
  'a\nb',
  'a\rb',
  '\x1b[0m',
  '<&>',
  '\uffff',
  '😀',
];
const awkwardGrid = [['name', 'description'], ...awkward.map((text) => ['a', text])];

test.each<[string, Uint8Array]>([
  ['XLSX', await workbookOf(awkwardGrid)],
  ['CSV', Buffer.concat([...writeDelimited(awkwardGrid, ',')])],
  ['TSV', Buffer.concat([...writeDelimited(awkwardGrid, '\t')])],
])('awkward text comes back from %s as it was', async (_, bytes) => {
  expect((await read(bytes)).entries.map(({ values }) => values[1])).toEqual(awkward);
});

test("a workbook's cells are formatted as text, the empty ones too", () => {
  const parts = unzipSync(workbook);
  const cells = strFromU8(parts[firstSheet]!).match(/<c [^>]*>/g);
  expect(cells).toEqual(grid.flat().map(() => expect.stringContaining('s="1"')));
  const styles = strFromU8(parts['xl/styles.xml']!);
  const [, format] = /<cellXfs.*?<xf .*?<xf numFmtId="(\d+)"/.exec(styles)!;
  expect(format === '49' || styles.includes(`numFmtId="${format}" formatCode="@"`)).toBe(true);
});
