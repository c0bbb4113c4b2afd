import { isObject, type JsonObject } from '../../base/json.ts';
import type { NodeDetail } from '../../client/index.ts';
import type { Explanation } from '../../model/explanation.ts';
import type { OperationView } from '../../model/operation-view.ts';
import { type Cell, paint, printable, table } from '../kit/output.ts';
import { dateAndTime, lasted, powerInWords, stateCell, statusCell } from './words.ts';

export interface Description {
  node: NodeDetail;
  explanation: Explanation;
  ports: JsonObject[];
  /** Empty for a caller who may not read the node's history. */
  operations: OperationView[];
}

const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

const filled = (rows: Cell[][]): Cell[][] => rows.filter(([, value]) => value);

export function explanationLines({ summary, condition, since, step, cause, notes, next }: Explanation): string[] {
  const failed = condition === 'failed';
  const facts = [
    ['Since', since && `${dateAndTime(since)} (${lasted(since)} ago)`],
    [failed ? 'Failed at' : 'Step', step],
    [failed ? 'Cause' : 'Doing', cause],
    ...notes.map((note) => ['Note', note]),
  ];
  const advice = next.flatMap(({ text, command }) => [
    text,
    ...(command ? [paint('cyan', `  ${printable(command)}`)] : []),
  ]);
  return [
    paint(failed ? 'red' : 'bold', printable(summary)),
    ...indented(table([], filled(facts))),
    ...(advice.length > 0 ? ['What to do next:', ...indented(advice)] : []),
  ];
}

function flattened(value: unknown, path: string): [string, string][] {
  if (isObject(value))
    return Object.entries(value).flatMap(([key, each]) => flattened(each, path ? `${path}.${key}` : key));
  return [[path, typeof value === 'string' ? value : JSON.stringify(value)]];
}

function section(title: string, rows: Cell[][]): string[] {
  return rows.length > 0 ? ['', paint('bold', title), ...indented(table([], rows))] : [];
}

export function descriptionLines({ node, explanation, ports, operations }: Description): string[] {
  const interfaces = Object.entries(node).filter(
    ([key, value]) => key.endsWith('_interface') && !/^(no-|noop)/.test(value as string),
  );
  const facts: Cell[][] = [
    ['UUID', node.uuid],
    ['State', stateCell(node.provision_state)],
    ['Power', powerInWords(node)],
    ['Description', node.description],
    ['Driver', node.driver],
    ['Interfaces', interfaces.map(([key, value]) => `${key.slice(0, -10)}=${value as string}`).join(' ')],
    ['Resource class', node.resource_class],
    ['Traits', node.traits.join(', ')],
    ['Owner', node.owner],
    ['Lessee', node.lessee],
    ['Instance', node.instance_name ?? node.instance_uuid],
    ['Boot mode', node.boot_mode && `${node.boot_mode}${node.secure_boot ? ', Secure Boot' : ''}`],
    ['Health', node.health],
  ];
  const [last] = operations;
  return [
    ...explanationLines(explanation),
    ...section('Node', filled(facts)),
    ...section('Labels', flattened(node.extra, '')),
    ...section('Properties', flattened(node.properties, '')),
    ...section('Driver info', flattened(node.driver_info, '')),
    ...section('Instance info', flattened(node.instance_info, '')),
    ...section(
      'Ports',
      ports.map((port) => [port.address as string, port.pxe_enabled ? 'boots' : null, port.physical_network as string]),
    ),
    ...section('Operations', operations.map(operationRow)),
    ...section(
      `Steps of the last ${last?.verb}`,
      (last?.steps ?? []).map((step) => [step.id, statusCell(step.status), lasted(step.started_at, step.ended_at)]),
    ),
  ];
}

export function operationRow({ created_at, verb, status, finished_at, user, error, activity }: OperationView): Cell[] {
  return [dateAndTime(created_at), verb, statusCell(status), lasted(created_at, finished_at), user, error ?? activity];
}
