import type { Command } from 'commander';
import { isObject } from '../base/json.ts';
import { path } from '../client/connection.ts';
import type { RuleTrialResult, ValueChange } from '../model/rule-trial.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { exitCodes } from './kit/exit.ts';
import { readYamlFile } from './kit/files.ts';
import { paint, print, printable, printJson } from './kit/output.ts';

function printTrial({ rules, changes, error }: RuleTrialResult): void {
  const say = (text: string): void => print(printable(text));
  if (rules.length === 0) say('There is no rule to try.');
  for (const { uuid, description, matched, conditions } of rules) {
    print(
      `${printable(description ?? uuid)}: ${matched ? paint('green', 'matches') : paint('yellow', 'does not match')}`,
    );
    for (const { op, holds, checks } of conditions) {
      if (!checks) say(`  ${op}: ${holds}`);
      for (const { args, missing, ...check } of checks ?? [])
        say(
          `  ${op} ${JSON.stringify(args)}: ${check.holds}${missing.length > 0 ? `; there is no ${missing.join(', ')}` : ''}`,
        );
    }
  }
  const parts: [string, ValueChange[]][] = [
    ['node', changes?.node ?? []],
    ['plugin_data', changes?.plugin_data ?? []],
    ...(changes?.ports ?? []).map(({ uuid, fields }): [string, ValueChange[]] => [`port ${uuid}`, fields]),
  ];
  for (const [part, list] of parts)
    for (const each of list)
      say(`Would change ${part} ${each.path}: ${JSON.stringify(each.before)} -> ${JSON.stringify(each.after)}`);
  for (const warning of changes?.warnings ?? []) say(`Warning: ${warning}`);
  if (error) say(`The inspection would fail: ${error}`);
}

async function tryRules(
  node: string,
  file: string | undefined,
  flags: ClientFlags & { phase?: string },
): Promise<void> {
  const content = file === undefined ? undefined : await readYamlFile(file);
  const body = { rules: isObject(content) ? [content] : content, phase: flags.phase };
  const { request } = await connect(flags);
  const trial = await request<RuleTrialResult>('POST', path`/wrought/v1/nodes/${node}/try-rules`, { body });
  if (flags.json) printJson(trial);
  else printTrial(trial);
  if (trial.error) process.exitCode = exitCodes.failed;
}

export function addTryRulesCommand(program: Command): void {
  withClientFlags(program.command('try-rules').description("try inspection rules on a node's stored inventory"))
    .argument('<NODE>')
    .argument('[FILE]', 'a rule or a list of them, in YAML or JSON (default: the saved rules)')
    .option('--phase <PHASE>', 'only the rules of this phase')
    .action(tryRules);
}
