// What the inspect steps share. Everything is queued with `record`, so a failure leaves the stored data as it was.
import { breathe } from '../../base/background.ts';
import { timestamp, toWallTime } from '../../base/clock.ts';
import { redactText, secretsIn } from '../../base/redact.ts';
import { clip } from '../../base/text.ts';
import { essentials } from '../../inspection/hooks/essentials.ts';
import type { Hook, HookInput } from '../../inspection/hooks/hook.ts';
import { configuredHooks } from '../../inspection/hooks/index.ts';
import type { Findings } from '../../inspection/kit/draft.ts';
import { mergeDeep } from '../../inspection/kit/values.ts';
import { type Changes, processFindings } from '../../inspection/process.ts';
import type { FindingsReport } from '../../inspection/report.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { nodeLabel } from '../../model/node.ts';
import type { InventoryRecord } from '../../model/resources.ts';
import { makeApiCall } from './api-call.ts';
import { readStoring } from './arguments.ts';
import { changeEffects, changeFromEdits, event, inventoryEffects } from './effects.ts';
import { builtInRules, knownAccelerators } from './site-files.ts';

interface Work {
  findings: Findings;
  hooks?: { chosen: readonly Hook[] } & Pick<HookInput, 'source' | 'incomplete' | 'previous'>;
  rulePhases?: readonly string[];
}

async function decide(context: StepContext, { findings, hooks, rulePhases }: Work): Promise<Changes> {
  const { node, records, settings, signal } = context;
  return processFindings({
    node,
    findings,
    settings,
    ports: await records.ports(),
    hooks: hooks && {
      chosen: hooks.chosen,
      input: { ...hooks, accelerators: await knownAccelerators(settings, signal) },
    },
    rules: rulePhases && {
      all: [...(await records.inspectionRules()), ...(await builtInRules(settings, signal))],
      phases: rulePhases,
    },
  });
}

async function carryOut(context: StepContext, changes: Changes): Promise<void> {
  const { node, drivers, log, signal } = context;
  // A driver that a rule misspelt fails here, before anyone outside is called.
  changeFromEdits(node, changes.node, drivers);
  const secrets = secretsIn(node.driver_info);
  for (const { level, message } of changes.logs) {
    await breathe();
    log[level]({ from: 'inspection rule' }, clip(redactText(message, secrets), 4096));
  }
  for (const call of changes.calls) await makeApiCall(call, signal);
  context.record(...changeEffects(changes, drivers));
}

const furtherRulePhases: Partial<Record<string, string>> = { service: 'servicing', deploy: 'deploying' };

/** Runs hooks and rules on a new report, and stores it as the step's arguments say. */
export async function takeReport(
  context: StepContext,
  source: HookInput['source'],
  report: FindingsReport,
): Promise<void> {
  const { node, step, settings } = context;
  const { merge, updateProperties } = readStoring(step.args);
  const previous = await context.records.inventory();
  const incomplete = report.warnings.length > 0;
  const chosen = [...(source === 'bmc' ? [essentials] : []), ...configuredHooks(source, settings)];
  const changes = await decide(context, {
    findings: report,
    hooks: { chosen, source, incomplete, previous: previous?.inventory },
    rulePhases: ['main', furtherRulePhases[step.phase ?? ''] ?? []].flat(),
  });
  await carryOut(context, {
    ...changes,
    node: changes.node.filter((edit) => updateProperties || edit.path[0] !== 'properties'),
    warnings: [...report.warnings, ...changes.warnings],
  });
  const kept = merge ? previous : undefined;
  context.record(
    ...inventoryEffects(previous, {
      source,
      incomplete,
      instance_uuid: node.instance_uuid,
      inventory: mergeDeep(kept?.inventory ?? {}, report.inventory),
      plugin_data: mergeDeep(kept?.plugin_data ?? {}, changes.plugin_data),
    }),
  );
  if (step.phase === 'deploy') {
    const tenant = node.instance_uuid ? `instance ${node.instance_uuid}` : 'the tenant';
    context.record(event('INFO', `The inventory of the hardware that ${tenant} receives is recorded.`, 'inventory'));
  }
  // For the verb `inspect`, the runner sets these times.
  if (step.phase !== 'inspect') {
    const times = {
      inspection_started_at: timestamp(toWallTime(context.startedAt)),
      inspection_finished_at: timestamp(),
    };
    context.record({ kind: 'node', change: () => times });
  }
}

/** Runs hooks or rules again on the stored data. */
export async function reprocess(
  context: StepContext,
  work: (stored: InventoryRecord) => Omit<Work, 'findings'>,
): Promise<void> {
  const stored = await context.records.inventory();
  if (!stored) {
    throw new Error(
      `No inspection data is stored for node ${nodeLabel(context.node)}, so ${context.step.step} has nothing to work on. Inspect the node first.`,
    );
  }
  const changes = await decide(context, { findings: stored, ...work(stored) });
  await carryOut(context, changes);
  context.record({ kind: 'amend-inventory', plugin_data: changes.plugin_data });
}
