import type { JsonObject } from '../base/json.ts';
import type { ProvisionState } from './states.ts';

export const enrollmentLimits = {
  fileBytes: 8 * 1024 * 1024,
  rows: 10_000,
  columns: 200,
  macsPerNode: 64,
  nodesPerBmc: 2000,
};

/** The body of `POST /wrought/v1/enrollments`. It takes either `content` or `rows`. */
export interface EnrollmentRequest {
  /** The bytes of a CSV, TSV, XLSX, JSON or YAML file, as base64. The content tells the format. */
  content?: string;
  /** In place of a file: one object for each node, with a sheet's columns as its keys. */
  rows?: JsonObject[];
  /** The name of the sheet to read, in a workbook where several list nodes. */
  sheet?: string;
  /** Checks everything and reports what would change, but changes nothing. */
  dry_run?: boolean;
  /** Asks the BMCs for missing systems and MACs, and then starts to verify the nodes that are in `enroll`. */
  manage?: boolean;
  /** With `manage`: a BMC whose certificate isn't trusted, and for which nothing else is set, gets it pinned. */
  pin_certificates?: boolean;
  /** Adds `cells` to the answer. */
  cells?: boolean;
  /**
   * The `version` of each row that had one in a dry run. A row is then a mistake if it would change a node that was
   * added or changed since, or recreate one that was deleted.
   */
  shown?: { row: number; version: string }[];
}

/** A message about a place in the file. It never holds a password. */
export interface Remark {
  /** From 1: the row as a spreadsheet numbers it, or the line in JSON and YAML. Null for the whole file. */
  row: number | null;
  /** The header as the file spells it. Null for the whole row. */
  column: string | null;
  message: string;
}

export interface EnrolledRow {
  row: number;
  name: string | null;
  /** Null for a node that a dry run would create. */
  uuid: string | null;
  action: 'create' | 'update' | 'unchanged';
  /** Identifies the state of the node and its ports before this request. Null for a new node. */
  version: string | null;
  /** For an update, the fields that differ, such as `driver_info.redfish_password` or `mac`. */
  changes: string[];
  /** The MACs that become ports, whether the file or the BMC gave them. */
  new_macs: string[];
  /** The state right after the request: `verifying` once `manage` has started. */
  provision_state: ProvisionState;
  /** Why `manage` could not start. */
  error: string | null;
}

/** The answer. Its status is 200, or 422 if mistakes have kept it from being stored. */
export interface Enrollment {
  /** Whether the changes were stored: there is no mistake, and it was no dry run. */
  applied: boolean;
  /** What `row` counts in this file. */
  unit: 'row' | 'line';
  /** The tool whose file this is, such as `NetBox`; absent for a sheet of our own. */
  tool?: string;
  /** How each column was understood, such as `{"header": "BMC IP", "field": "bmc"}`. Null is left out. */
  columns: { header: string; field: string | null }[];
  /** On request, for a preview: each row's values in the order of `columns`, with secrets masked. */
  cells?: { row: number; values: string[] }[];
  /** All mistakes, in the file's order. */
  mistakes: Remark[];
  /** What was accepted, but is worth a look. */
  warnings: Remark[];
  /** The rows without a mistake. */
  rows: EnrolledRow[];
}

/** `GET /wrought/v1/enrollments/export?format=` answers with such a file, which holds no password. */
export const exportFormats = ['csv', 'tsv', 'xlsx', 'json', 'yaml'] as const;
export type ExportFormat = (typeof exportFormats)[number];
