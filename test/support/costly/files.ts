// Sheets and manifests.
import { buffer } from 'node:stream/consumers';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import type { Enrollment } from '../../../src/model/enrollment.ts';
import type { ApplyResult } from '../../../src/model/host.ts';
import { columnLetters } from '../../../src/sheets/table.ts';
import { writeWorkbook } from '../../../src/sheets/workbook.ts';
import { type CostlyCase, outcomeOf, range } from './case.ts';

function enrolling(make: (size: number) => string | Uint8Array): CostlyCase['prepare'] {
  return async ({ api }, size) => {
    const body = { content: Buffer.from(make(size)).toString('base64'), dry_run: true };
    const inWords = ({ mistakes, rows }: Enrollment) =>
      mistakes.length > 0 ? `refused: ${mistakes.at(-1)?.message}` : `${rows.length} rows`;
    return () => outcomeOf(api.call<Enrollment>('POST', '/wrought/v1/enrollments', body).then(inWords));
  };
}

function applying(make: (size: number) => string): CostlyCase['prepare'] {
  return async ({ api }, size) => {
    const body = { files: [{ name: 'hosts.yaml', text: make(size) }], dry_run: true };
    const inWords = ({ documents }: ApplyResult) => `${documents.length} documents`;
    return () => outcomeOf(api.call<ApplyResult>('POST', '/wrought/v1/hosts', body).then(inWords));
  };
}

const notes = (count: number): string[] => range(count).map((at) => `note${at}`);

const headerOnly = await buffer(writeWorkbook([['name', 'driver', ...notes(88)]]));

/** A header and then these rows. Its one shared string is 32 kB long. */
function workbook(rows: string): Uint8Array {
  const parts = unzipSync(headerOnly);
  const change = (name: string, end: string, more: string) =>
    (parts[name] = strToU8(strFromU8(parts[name]!).replace(end, more + end)));
  const type = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships/sharedStrings';
  change('xl/worksheets/sheet1.xml', '</sheetData>', rows);
  change('xl/_rels/workbook.xml.rels', '</Relationships>', `<Relationship Id="s" Type="${type}" Target="shared.xml"/>`);
  return zipSync({ ...parts, 'xl/shared.xml': strToU8(`<sst><si><t>${'x'.repeat(32_000)}</t></si></sst>`) });
}

const sharedCell = (column: number, row: number) => `<c r="${columnLetters(column)}${row}" t="s"><v>0</v></c>`;

function csv(rows: number, headers: string[], cell: string): string {
  const rest = headers.map(() => `,${cell}`).join('');
  return [['name', 'driver', ...headers].join(), ...range(rows).map((at) => `row-${at},fake${rest}`)].join('\n');
}

const lines = (count: number, line: (at: number) => string): string => range(count).map(line).join('');
const tooLarge = /^refused: With its aliases and repeated texts written out, it is larger than 32 MiB/;

export const fileCases: CostlyCase[] = [
  {
    name: 'a workbook with one shared string',
    unit: 'cells',
    size: 90_000,
    expected: tooLarge,
    prepare: enrolling((size) =>
      workbook(
        lines(size / 90, (at) => `<row r="${at + 2}">${lines(90, (column) => sharedCell(column, at + 2))}</row>`),
      ),
    ),
  },
  {
    name: 'a workbook with one cell far from the rest',
    unit: 'rows away',
    size: 100_000,
    expected: /^refused: Its sheets span more than 10000000 cells/,
    prepare: enrolling((size) => workbook(`<row r="${size}">${sharedCell(16_000, size)}</row>`)),
  },
  {
    name: 'a YAML sheet with one text aliased',
    unit: 'times',
    size: 4000,
    expected: tooLarge,
    prepare: enrolling(
      (size) =>
        `- {name: first, driver: fake, note: &t ${'x'.repeat(900_000)}}\n` +
        lines(size, (at) => `- {name: n${at}, driver: fake, note: *t}\n`),
    ),
  },
  {
    name: 'a YAML sheet that merges a mapping of 5,000 keys',
    unit: 'times',
    size: 4000,
    expected: /^refused: With its aliases filled in, it has more than 500000 values/,
    prepare: enrolling(
      (size) => `- &m {${lines(5000, (at) => `k${at}: 1, `)}}\n${lines(size, (at) => `- {<<: *m, name: n${at}}\n`)}`,
    ),
  },
  {
    name: 'a YAML sheet of nodes by name, with shared defaults',
    unit: 'nodes',
    size: 10_000,
    usual: 1000,
    expected: /^10000 rows$/,
    prepare: enrolling(
      (size) =>
        `nodes:\n  first: &d {driver: fake, rack: r1}\n${lines(size - 1, (at) => `  n${at}: {<<: *d, slot: ${at}}\n`)}`,
    ),
  },
  {
    name: 'a CSV of 200 columns',
    unit: 'rows',
    size: 5000,
    usual: 500,
    expected: /^5000 rows$/,
    prepare: enrolling((size) => csv(size, notes(198), 'value')),
  },
  {
    name: 'a CSV with long headers, which each node would store',
    unit: 'rows',
    size: 1000,
    expected: tooLarge,
    prepare: enrolling((size) =>
      csv(
        size,
        notes(198).map((name) => name.padEnd(200, 'x')),
        '1',
      ),
    ),
  },
  {
    name: 'a CSV with a mistake in every cell',
    unit: 'rows',
    size: 4000,
    usual: 400,
    expected: /^refused: After 10000 mistakes, the rest of the file was not read/,
    prepare: enrolling((size) => csv(size, notes(198), '#N/A')),
  },
  {
    name: 'a CSV of systems behind one BMC',
    unit: 'rows',
    size: 5000,
    usual: 500,
    expected: /^refused: A file may list 2000 nodes of one BMC/,
    prepare: enrolling(
      (size) => `name,bmc\n${lines(size, (at) => `s${at},redfish://127.0.0.1:9/redfish/v1/Systems/${at}\n`)}`,
    ),
  },
  {
    name: 'an apply whose documents each alias a text 90 times',
    unit: 'documents',
    size: 100,
    usual: 70,
    expected: /^refused: 413 With their aliases expanded, the files have over 32 MiB/,
    prepare: applying((size) =>
      lines(
        size,
        (at) =>
          `---\n{apiVersion: v1, kind: Secret, metadata: {name: s${at}}, ` +
          `stringData: {a: &t ${'x'.repeat(10_000)}${lines(90, (key) => `, k${key}: *t`)}}}\n`,
      ),
    ),
  },
  {
    name: 'an apply of hosts that all use one large Secret',
    unit: 'hosts',
    size: 300,
    usual: 100,
    expected: /^301 documents$/,
    prepare: applying(
      (size) =>
        `{apiVersion: v1, kind: Secret, metadata: {name: big}, stringData: {metaData: "{${lines(9000, (at) => `k${at}: ${'v'.repeat(50)}, `)}}"}}\n` +
        lines(
          size,
          (at) =>
            `---\n{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: h${at}}, spec: {metaData: {name: big}}}\n`,
        ),
    ),
  },
];
