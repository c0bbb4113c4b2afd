// A site's own steps: a program `site_NAME` with a description `site_NAME.json` beside it.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isObject } from '../../base/json.ts';
import { run } from '../../base/spawn.ts';
import { clip, codeOf, messageOf } from '../../base/text.ts';
import { type AgentPhase, siteStepPrefix } from '../../wire/agent-steps.ts';
import { countParam, flagParam, objectParam, textParam } from '../../wire/params.ts';
import type { AgentStepContext, RunnableStep } from '../kit/context.ts';

const historyLines = 20;

async function runProgram(program: string, phase: AgentPhase, context: AgentStepContext): Promise<void> {
  const { args, node, host, signal, outcome } = context;
  const input = JSON.stringify({ phase, args, node, disks: await host.disks(signal) });
  const { stdout } = await run(program, [], { input, signal });
  const lines = stdout.split('\n').filter((line) => line.trim() !== '');
  outcome.history.push(...lines.slice(-historyLines).map((line) => clip(line, 1000)));
}

async function loadStep(folder: string, name: string, phase: AgentPhase, signal: AbortSignal): Promise<RunnableStep[]> {
  if (!new RegExp(`^${siteStepPrefix}\\w+$`).test(name))
    throw new Error(`its name must be like ${siteStepPrefix}my_step.`);
  const description: unknown = JSON.parse(await readFile(join(folder, `${name}.json`), { encoding: 'utf8', signal }));
  if (!isObject(description)) throw new Error('it must be a JSON object.');
  const priorities = objectParam(description, 'priority');
  if (priorities[phase] === undefined) return [];
  const args = objectParam(description, 'args', {});
  const argument = (key: string) => ({
    description: textParam(objectParam(args, key), 'description', ''),
    required: flagParam(objectParam(args, key), 'required', false),
  });
  const listing = {
    interface: 'deploy',
    step: name,
    priority: countParam(priorities, phase),
    abortable: flagParam(description, 'abortable', false),
    reboot_requested: flagParam(description, 'reboot_requested', false),
    argsinfo: Object.fromEntries(Object.keys(args).map((key) => [key, argument(key)])),
  };
  return [{ listing, run: (context) => runProgram(join(folder, name), phase, context) }];
}

/** A broken description is an error, because skipping it would drop a step that the site relies on. */
export async function loadSiteSteps(
  folder: string | undefined,
  phase: AgentPhase,
  signal: AbortSignal,
): Promise<RunnableStep[]> {
  if (!folder) return [];
  const files = await readdir(folder).catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? [] : Promise.reject(error),
  );
  const steps: RunnableStep[] = [];
  for (const file of files.filter((each) => each.endsWith('.json')).sort()) {
    try {
      steps.push(...(await loadStep(folder, file.slice(0, -'.json'.length), phase, signal)));
    } catch (error) {
      throw new Error(`The site step ${join(folder, file)} is wrong: ${messageOf(error)}`, { cause: error });
    }
  }
  return steps;
}
