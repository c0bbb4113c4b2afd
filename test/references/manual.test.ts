// Pages that are made from the code. `npx vitest run test/references -u` brings them up to date.
import { expect, test } from 'vitest';
import { quirkNames } from '../../src/lab/bmc/quirks/index.ts';
import { settingTable } from '../../src/model/settings/index.ts';
import { connectionSettings, openstackSections } from '../../src/model/settings/openstack.ts';
import { type Phase, phases, transitions } from '../../src/model/states.ts';
import { vendors } from '../../src/protocols/redfish/vendors.ts';
import { catalogue } from '../../src/steps/catalogue.ts';
import { agentSummaries } from '../../src/steps/listing.ts';
import { type BuiltInStepId, builtInAgentSteps } from '../../src/wire/agent-steps.ts';
import { allCommands } from './commands.ts';

const cell = (text: string) => text.replaceAll('|', '\\|').replaceAll('<', '&lt;');

function written(value: unknown): string {
  if (value === null) return '';
  if (Array.isArray(value))
    return (value.every((each) => typeof each === 'number') ? [...new Set(value)] : value).join(',');
  if (typeof value !== 'object') return String(value as string);
  return Object.entries(value)
    .map((pair) => pair.join(':'))
    .join(',');
}

test('docs/settings.md lists every setting', async () => {
  const sections = new Map<string, string[]>();
  // The options that every OpenStack section has are listed once.
  const shared = openstackSections.toSorted().join('], [');
  for (const [name, setting] of Object.entries(settingTable).sort(([a], [b]) => (a < b ? -1 : 1))) {
    const [key, own = ''] = name.split('.').reverse();
    if (name in connectionSettings && own !== 'glance') continue;
    const section = name in connectionSettings ? shared : own;
    const shown = written(setting.default);
    sections.set(section, [
      ...(sections.get(section) ?? []),
      `| \`${key}\` | ${shown && `\`${cell(shown)}\``} | ${cell(setting.help)} |`,
    ]);
  }
  const tables = [...sections]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(
      ([section, rows]) =>
        `## ${section ? `[${section}]` : 'No section'}\n\n| Setting | Default | Meaning |\n|---|---|---|\n${rows.join('\n')}\n`,
    );
  const opening =
    '# Settings\n\nThis page is made from `src/model/settings`. [Running the service](operations.md#settings) says where settings go.\n';
  await expect([opening, ...tables].join('\n')).toMatchFileSnapshot('../../docs/settings.md');
});

const code = (text: string) => `\`${text.replaceAll('|', '\\|')}\``;
const table = (head: string[], rows: string[][]) =>
  [`| ${head.join(' | ')} |`, `${'|---'.repeat(head.length)}|`, ...rows.map((row) => `| ${row.join(' | ')} |`)].join(
    '\n',
  );
const page = (...parts: string[]) => `${parts.filter(Boolean).join('\n\n')}\n`;
const sentence = (text: string) => text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.');

test('docs/commands.md lists every command and flag', async () => {
  const commands = allCommands().filter(({ command }) => command.commands.length === 0);
  const flagsOf = (name: string) => commands.find((each) => each.name === name)!.command.options;
  const sharedBy = (name: string, flag: string) => flagsOf(name).filter(({ long }) => flag.split(' ').includes(long!));
  const groups = {
    'client flags': sharedBy('wrought get', '--url --os-cloud --ca-file --json'),
    'service flags': sharedBy('wrought serve', '--data-dir --config --database --set'),
  };
  const flagTable = (options: readonly { flags: string; description: string; defaultValue?: unknown }[]) => {
    const rows = options.map(({ flags, description, defaultValue }) => [
      code(flags),
      cell(description) + (written(defaultValue ?? null) && ` (default: ${written(defaultValue)})`),
    ]);
    return rows.length > 0 ? table(['Flag', 'Meaning'], rows) : '';
  };
  const sections = commands.map(({ name, command }) => {
    const has = ({ flags }: { flags: string }) => command.options.some((own) => own.flags === flags);
    const taken = Object.entries(groups).filter(([, options]) => options.every(has));
    const shared = new Set(taken.flatMap(([, options]) => options.map(({ flags }) => flags)));
    const usage = [name, command.usage().replace('[options]', '').trim()].join(' ').trim();
    const notes = taken.map(([group]) => ` It takes the ${group}.`).join('');
    const operands = command.registeredArguments.filter(({ description }) => description);
    return page(
      `### ${code(usage)}`,
      sentence(command.description()) + notes,
      operands.map((each) => `- ${code(each.name())}: ${cell(each.description)}`).join('\n'),
      flagTable(command.options.filter(({ flags, hidden }) => !shared.has(flags) && !hidden)),
    ).trimEnd();
  });
  await expect(
    page(
      '# Commands',
      'This page is made from `src/cli`. [The command line](cli.md) explains selectors, plans and exit codes.',
      ...Object.entries(groups).flatMap(([group, options]) => [`## The ${group}`, flagTable(options)]),
      '## Every command',
      ...sections,
    ),
  ).toMatchFileSnapshot('../../docs/commands.md');
});

test('docs/step-catalogue.md lists every step that can be named', async () => {
  const rankings = (priority: object) =>
    Object.entries(priority)
      .map(([phase, rank]) => (rank ? `${phase} (${rank})` : phase))
      .join(', ');
  const does = (summary: string, args: Record<string, { description: string; required?: boolean }> = {}) =>
    [
      cell(summary),
      ...Object.entries(args).map(
        ([name, { description, required }]) => `${code(name)}${required ? ' (required)' : ''}: ${cell(description)}`,
      ),
    ].join('<br>');
  const own = catalogue
    .filter(({ priority, offeredBy }) => priority && offeredBy?.join() !== 'fake')
    .toSorted((a, b) => a.id.localeCompare(b.id))
    .map(({ id, offeredBy, priority, summary, args }) => [
      code(id),
      offeredBy?.map(code).join(', ') ?? 'all',
      rankings(priority!),
      does(summary, args),
    ]);
  const offers = Object.entries(builtInAgentSteps).flatMap(([phase, steps]) =>
    steps.map((step) => ({ ...step, phase, id: `${step.interface}.${step.step}` as BuiltInStepId })),
  );
  const agents = [...new Set(offers.map(({ id }) => id))].sort().map((id) => {
    const same = offers.filter((each) => each.id === id);
    const priority = Object.fromEntries(same.map((each) => [each.phase, each.priority]));
    return [code(id), rankings(priority), does(agentSummaries[id]!, same[0]!.argsinfo ?? {})];
  });
  await expect(
    page(
      '# Step catalogue',
      'This page is made from `src/steps`. [Steps](steps.md) says how to run them. A number is the priority with which a step runs unasked.',
      "## The service's",
      table(['Step', 'Interfaces', 'Phases', 'What it does, and its arguments'], own),
      "## The agent's",
      'Those of `raid` need the `raid_interface` `agent`.',
      table(['Step', 'Phases', 'What it does, and its arguments'], agents),
    ),
  ).toMatchFileSnapshot('../../docs/step-catalogue.md');
});

test('docs/states.md draws the state table', async () => {
  const resting = ['enroll', 'manageable', 'available', 'active', 'rescue'];
  const arrows = transitions.flatMap(({ verb, from, to }) =>
    from.filter((state) => resting.includes(state)).map((state) => `  ${state} --> ${to}: ${verb}`),
  );
  const named = (phase: Phase) => {
    const states: Record<string, string> = phases[phase];
    return [phase, ...['running', 'waiting', 'held', 'failed'].map((key) => (states[key] ? code(states[key]) : ''))];
  };
  await expect(
    page(
      '# States',
      "This page is made from `src/model/states.ts`. The names are Ironic's; in its API, `deploy` is also called `active`, and `undeploy` `deleted`.",
      ['```mermaid', 'stateDiagram-v2', '  [*] --> enroll', ...arrows, '```'].join('\n'),
      '## Verbs',
      table(
        ['Verb', 'From', 'Phases', 'To'],
        transitions.map(({ verb, from, run, to }) => [code(verb), from.map(code).join(', '), run.join(', '), code(to)]),
      ),
      '`abort` also ends any running, waiting or held phase, and `unhold` resumes a held one.',
      '## Phases',
      table(['Phase', 'Running', 'Waiting', 'Held', 'Failed'], (Object.keys(phases) as Phase[]).map(named)),
    ),
  ).toMatchFileSnapshot('../../docs/states.md');
});

test('docs/vendors.md', async () => {
  const sections = vendors.flatMap(({ name, habits }) => [
    `## ${name}`,
    '',
    '| The BMC | Wrought | In the lab | Source |',
    '|---|---|---|---|',
    ...habits.map(({ does, answer, lab, source }) => {
      expect(quirkNames, does).toEqual(expect.arrayContaining(lab));
      const { hostname, pathname } = new URL(source);
      const from = hostname === 'github.com' ? pathname.split('/').slice(1, 3).join('/') : hostname;
      return `| ${does} | ${answer} | ${lab.map((each) => `\`${each}\``).join(', ')} | [${from}](${source}) |`;
    }),
    '',
  ]);
  const head = [
    "# Vendors' habits",
    '',
    "What is known of each maker's Redfish BMCs. Nearly all of these are recognised in the answers, so they need no setting,",
    'and are handled under any name. `wrought lab --quirks NAME` imitates them. [Hardware](hardware.md#what-was-tried) says what was tried.',
    'This page is made from `src/protocols/redfish/vendors.ts`.',
    '',
  ];
  await expect([...head, ...sections].join('\n')).toMatchFileSnapshot('../../docs/vendors.md');
});
