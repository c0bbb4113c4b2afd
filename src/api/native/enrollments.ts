import { createBudget, sizeOf } from '../../base/budget.ts';
import type { JsonObject } from '../../base/json.ts';
import { clip, formatBytes } from '../../base/text.ts';
import type { FieldRules } from '../../enrollment/draft.ts';
import { enroll } from '../../enrollment/index.ts';
import { type ExportFormat, enrollmentLimits, exportFormats } from '../../model/enrollment.ts';
import { invalid, Refusal } from '../../model/errors.ts';
import { authorizeCreating } from '../../services/nodes.ts';
import { readSheet, sheetOfObjects } from '../../sheets/index.ts';
import { largestSheet } from '../../sheets/sheet.ts';
import { chassisResource } from '../ironic/chassis.ts';
import type { Fields } from '../ironic/fields.ts';
import { nodeFields } from '../ironic/node-fields.ts';
import { portgroupResource, portResource } from '../ironic/ports.ts';
import { refuseWithReport } from '../kit/errors.ts';
import { checkJson } from '../kit/json-body.ts';
import {
  commaList,
  flag,
  integer,
  listOf,
  object,
  oneOf,
  readValue,
  record,
  refine,
  required,
  text,
  textual,
} from '../kit/kinds.ts';
import { limits } from '../kit/limits.ts';
import { sendBytes } from '../kit/outgoing.ts';
import { type Route, route } from '../kit/route.ts';

function readFields<T>(noun: string, table: Fields<T>, fields: JsonObject): JsonObject {
  checkJson(fields, [noun]);
  const given = Object.entries(fields).filter(([, value]) => value != null);
  const values = given.map(([name, value]) => {
    const field = Object.hasOwn(table, name) ? table[name] : undefined;
    if (!field || !(field.create || name === 'traits'))
      throw invalid(`A ${noun} has no field "${clip(name, 80)}" to set.`);
    if (JSON.stringify(value).length > limits.bodyBytes) throw invalid(`${name} is larger than 1 MiB. Shorten it.`);
    return [name, readValue(field.kind, value, name)];
  });
  return Object.fromEntries(values) as JsonObject;
}

const rules: FieldRules = {
  read(kind, fields) {
    if (kind === 'node') return readFields(kind, nodeFields, fields);
    if (kind === 'port') return readFields(kind, portResource.fields, fields);
    return kind === 'chassis'
      ? readFields(kind, chassisResource.fields, fields)
      : readFields(kind, portgroupResource.fields, fields);
  },
  rightToChange(field, value) {
    const patch = field === 'traits' ? 'baremetal:node:traits:set' : nodeFields[field]?.patch;
    return typeof patch === 'function' ? patch(value) : typeof patch === 'string' ? patch : 'baremetal:node:update';
  },
};

const base64 = textual('base64', { contentEncoding: 'base64' }, (value) =>
  /[^\w+/=\s-]/.test(value) ? null : Buffer.from(value, 'base64'),
);

const file = refine(base64, (bytes) => {
  if (bytes.length <= enrollmentLimits.fileBytes) return bytes;
  throw new Refusal('too-large', `The file is larger than ${formatBytes(enrollmentLimits.fileBytes)}. Split it.`);
});

const mediaTypes: Record<ExportFormat, string> = {
  csv: 'text/csv; charset=utf-8',
  tsv: 'text/tab-separated-values; charset=utf-8',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
  json: 'application/json',
  yaml: 'application/yaml',
};

/** Room for two of the largest sheets and some small ones. Each takes several times its size in memory. */
const underWay = createBudget(
  2.5 * largestSheet,
  () => new Refusal('rate-limited', 'Other large files are being enrolled. Try again.', { retryAfterSeconds: 5 }),
);

export const enrollmentRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/wrought/v1/enrollments',
    summary: 'Create and update nodes from a file, all or nothing; 422 lists the mistakes',
    policy: 'baremetal:node:create',
    ownerAware: true,
    body: record({
      content: file,
      rows: listOf(object, 1, enrollmentLimits.rows),
      sheet: text(),
      dry_run: flag,
      manage: flag,
      pin_certificates: flag,
      cells: flag,
      shown: listOf(record({ row: required(integer()), version: required(text()) }), 0, enrollmentLimits.rows),
    }),
    bodyLimit: Math.ceil(enrollmentLimits.fileBytes * 1.5),
    async handle({ app, caller, body: { content, rows, ...request }, reply }) {
      authorizeCreating(app, caller);
      if (!content === !rows) throw invalid('Send either "content" or "rows".');
      if (request.pin_certificates && !request.manage) throw invalid('pin_certificates needs manage. Set both.');
      const sheet = await (content ? readSheet(content, request.sheet) : sheetOfObjects(rows ?? []));
      const size = Math.min(sizeOf(sheet.entries, largestSheet), largestSheet);
      underWay.spend(size);
      const result = await enroll(app, caller, rules, sheet, request).finally(() => underWay.grant(size));
      if (result.mistakes.length === 0 || request.dry_run) return result;
      return refuseWithReport(reply, result, 'Nothing was changed. See "mistakes".');
    },
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/enrollments/export',
    summary: 'Download nodes as a file that can be enrolled again, without their secrets',
    policy: 'baremetal:node:list',
    query: { format: oneOf(exportFormats), nodes: commaList(text()), selector: text(4096) },
    async handle({ app, caller, query: { format = 'csv', ...selection }, reply }) {
      const { exportNodes } = await import('../../enrollment/export.ts');
      const bytes = await exportNodes(app, caller, selection, format);
      reply.type(mediaTypes[format]).header('content-disposition', `attachment; filename="nodes.${format}"`);
      return sendBytes(reply, bytes);
    },
  }),
];
