import type { Action } from '../../model/action.ts';
import type { HostWork } from '../../model/host.ts';
import { type ActionPlan, diskInWords, type NodePlan } from '../../model/plan.ts';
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

const heading = ({ name, node_uuid, provision_state }: NodePlan): string =>
  `${name ?? node_uuid}${provision_state ? ` (${provision_state})` : ''}`;

function keyInWords(key: string): string {
  const [kind = '', body = '', ...comment] = key.trim().split(/\s+/);
  return [kind, body.length > 16 ? `...${body.slice(-12)}` : body, ...comment].join(' ');
}

export function details(plan: HostWork & Partial<Omit<NodePlan, 'checks'>>): Cell[][] {
  const { steps, image, ssh_keys, writes, erases, checks, data_loss, data_stays, tenant, notes } = plan;
  const stepInWords = ({ id, args, child, only_if }: NodePlan['steps'][number]): string =>
    [
      id,
      Object.keys(args).length > 0 && JSON.stringify(args),
      child && `on child ${child}`,
      only_if && `(only if ${only_if})`,
    ]
      .filter(Boolean)
      .join(' ');
  const written = writes && (writes.disk ? diskInWords(writes.disk) : `${writes.note}; no inspection tells which`);
  const keys = ssh_keys?.map(keyInWords) ?? ['those of a config drive that is built already'];
  const loss: Cell[] = [
    { text: data_stays ? 'DATA STAYS' : 'DESTROYS', style: 'red' },
    `${data_loss}${tenant ? ` Tenant: ${tenant}.` : ''}`,
  ];
  return [
    ...steps.map((step, index): Cell[] => [`step ${index + 1}`, stepInWords(step)]),
    ...(image ? [['image', image.source]] : []),
    ...(image?.checksum ? [['checksum', image.checksum]] : []),
    ...keys.map((key) => ['ssh key', key]),
    ...(written ? [['writes', written]] : []),
    ...erases.map(({ what, disks, others }) => [
      'erases',
      disks.length > 0 ? `${what}: ${disks.map(diskInWords).join(', ')}${others ? `; and ${others}` : ''}` : what,
    ]),
    ...(data_loss ? [loss] : []),
    ...notes.map((text) => ['note', text]),
    ...checks.map(({ name, ok, message }): Cell[] => [
      { text: `${name} ${ok ? 'ok' : 'FAILED'}`, style: ok ? 'green' : 'red' },
      message,
    ]),
  ];
}

/** Nodes with the same plan are listed together. */
export function planLines(nodes: readonly NodePlan[], stream: NodeJS.WriteStream = process.stdout): string[] {
  const groups = new Map<string, string[]>();
  for (const plan of nodes) {
    const { outcome, verbs, message } = plan;
    const verdict = outcome === 'change' ? verbs.join(', then ') : `${outcome}: ${printable(message ?? '')}`;
    const lines = [
      paint(outcome === 'refused' ? 'red' : undefined, verdict, stream),
      ...table([], details(plan), stream),
    ];
    const text = lines.map((line) => `  ${line}`).join('\n');
    if (!groups.get(text)?.push(heading(plan))) groups.set(text, [heading(plan)]);
  }
  return [...groups].map(([text, names]) => `${paint('bold', printable(names.join(', ')), stream)}\n${text}\n`);
}

export function printPlan({ nodes }: ActionPlan): void {
  for (const text of planLines(nodes)) print(text);
  const failing = nodes.filter(({ outcome, checks }) => outcome === 'refused' || checks.some(({ ok }) => !ok));
  const unchanged = nodes.filter(({ outcome }) => outcome === 'unchanged' || outcome === 'skipped').length;
  const changing = counted(nodes.length - failing.length - unchanged, 'node');
  print(
    `Dry run: ${changing} would change, ${unchanged} would stay, ${failing.length} would fail. Nothing was changed.`,
  );
}
