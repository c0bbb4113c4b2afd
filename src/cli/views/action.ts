import { formatBytes } from '../../base/text.ts';
import type { Action } from '../../model/action.ts';
import type { ActionPlan, NodePlan, PlanDisk } from '../../model/plan.ts';
import { type Cell, counted, paint, print, printable, printTable, table } from '../kit/output.ts';
import { countsInWords, lasted, statusCell } from './words.ts';

export function printAction({ verb, status, counts, results }: Action): void {
  printTable(
    ['NODE', 'RESULT', 'TIME', 'MESSAGE'],
    results.map((each) => [
      each.name ?? each.node_uuid,
      statusCell(each.status),
      lasted(each.started_at, each.finished_at),
      each.message,
    ]),
  );
  print(
    `${verb} ${status === 'running' ? 'is running' : status === 'cancelled' ? 'was cancelled' : status}: ${countsInWords(counts)}.`,
  );
}

function diskInWords({ name, size, model, serial }: PlanDisk): string {
  return `${name} (${[formatBytes(size), model, serial && `serial ${serial}`].filter(Boolean).join(', ')})`;
}

const heading = ({ name, node_uuid, provision_state }: NodePlan): string =>
  `${name ?? node_uuid}${provision_state ? ` (${provision_state})` : ''}`;

function details({ steps, writes, erases, checks, destroys_tenant_data, tenant, notes }: NodePlan): Cell[][] {
  const argsOf = (args: object): string => (Object.keys(args).length > 0 ? ` ${JSON.stringify(args)}` : '');
  const written = writes && (writes.disk ? diskInWords(writes.disk) : `${writes.note}; no inspection tells which`);
  const destroys: Cell[] = [{ text: 'DESTROYS', style: 'red' }, `the data of its tenant${tenant ? `, ${tenant}` : ''}`];
  return [
    ...steps.map(({ id, args }, index): Cell[] => [`step ${index + 1}`, id + argsOf(args)]),
    ...(written ? [['writes', written]] : []),
    ...erases.map(({ what, disks }) => [
      'erases',
      disks.length > 0 ? `${what}: ${disks.map(diskInWords).join(', ')}` : what,
    ]),
    ...(destroys_tenant_data ? [destroys] : []),
    ...notes.map((text) => ['note', text]),
    ...checks.map(({ name, ok, message }): Cell[] => [
      { text: `${name} ${ok ? 'ok' : 'FAILED'}`, style: ok ? 'green' : 'red' },
      message,
    ]),
  ];
}

export function printPlan({ nodes }: ActionPlan): void {
  // Nodes with the same plan are told once.
  const groups = new Map<string, string[]>();
  for (const plan of nodes) {
    const { outcome, verbs, message } = plan;
    const verdict = outcome === 'change' ? verbs.join(', then ') : `${outcome}: ${printable(message ?? '')}`;
    const lines = [paint(outcome === 'refused' ? 'red' : undefined, verdict), ...table([], details(plan))];
    const text = lines.map((line) => `  ${line}`).join('\n');
    if (!groups.get(text)?.push(heading(plan))) groups.set(text, [heading(plan)]);
  }
  for (const [text, names] of groups) print(`${paint('bold', printable(names.join(', ')))}\n${text}\n`);
  const failing = nodes.filter(({ outcome, checks }) => outcome === 'refused' || checks.some(({ ok }) => !ok));
  const unchanged = nodes.filter(({ outcome }) => outcome === 'unchanged').length;
  const changing = counted(nodes.length - failing.length - unchanged, 'node');
  print(
    `Dry run: ${changing} would change, ${unchanged} would stay, ${failing.length} would fail. Nothing was changed.`,
  );
}
