// A node's inventory history, and dry runs of rules on it. The caller has already checked access to the node.

import { breathe, mapInTurns } from '../base/background.ts';
import type { JsonObject } from '../base/json.ts';
import { maskForReaders } from '../base/masking.ts';
import { mask } from '../base/redact.ts';
import { messageOf } from '../base/text.ts';
import { type Difference, hardwareDifferences } from '../inspection/differences.ts';
import { editsBetween, valueAt } from '../inspection/kit/values.ts';
import { type Changes, processFindings } from '../inspection/process.ts';
import { checkRulePhase, type Rule, readRule, rulePhases } from '../inspection/rules/check.ts';
import { notFound, Refusal } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { InventoryRecord } from '../model/resources.ts';
import type { RuleReport, RuleTrialResult, ValueChange } from '../model/rule-trial.ts';
import { changeFromEdits } from '../steps/inspect/effects.ts';
import { builtInRules } from '../steps/inspect/site-files.ts';
import { publicText } from '../store/history.ts';
import type { App } from './app.ts';

type Heading = Pick<InventoryRecord, 'uuid' | 'created_at' | 'updated_at' | 'source' | 'instance_uuid'>;

function heading({ uuid, created_at, updated_at, source, instance_uuid }: InventoryRecord): Heading {
  return { uuid, created_at, updated_at, source, instance_uuid };
}

/** The newest, or the one with that UUID. */
async function openInventory({ store }: App, node: Node, uuid?: string): Promise<InventoryRecord> {
  const found = await store.inventories.newest({ node_uuid: node.uuid, uuid });
  if (found) return found;
  throw uuid
    ? notFound('Inventory', uuid)
    : new Refusal('not-found', `Node ${nodeLabel(node)} has no inventory yet. Inspect it first.`);
}

/** Newest first, each with what had changed since the one before. */
export async function listInventories({ store }: App, node: Node): Promise<(Heading & { changes: string[] })[]> {
  const listed: (Heading & { changes: string[] })[] = [];
  let before: InventoryRecord | undefined;
  for await (const records of store.inventories.scan({ where: { node_uuid: node.uuid } })) {
    for (const record of records) {
      const changes = before ? hardwareDifferences(before, record).map((each) => each.summary) : [];
      listed.push({ ...heading(record), changes });
      before = record;
      await breathe();
    }
  }
  return listed.reverse();
}

export async function showInventory(app: App, node: Node, uuid: string): Promise<JsonObject> {
  const record = await openInventory(app, node, uuid);
  return maskForReaders({ ...heading(record), inventory: record.inventory, plugin_data: record.plugin_data });
}

function valueChanges(before: JsonObject, after: JsonObject): ValueChange[] {
  const [old, fresh] = [maskForReaders(before), maskForReaders(after)];
  return editsBetween(before, after).map(({ path }) => ({
    path: path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''),
    before: valueAt(old, ...path) ?? null,
    after: valueAt(fresh, ...path) ?? null,
  }));
}

/** `to` is by default the newest, and `from` the one before `to`. */
export async function compareInventories(
  app: App,
  node: Node,
  chosen: { from?: string; to?: string },
): Promise<{ from: Heading; to: Heading; hardware: Difference[]; values: ValueChange[] }> {
  const to = await openInventory(app, node, chosen.to);
  const earlier = { node_uuid: node.uuid, id: { below: to.id } };
  const from = chosen.from
    ? await openInventory(app, node, chosen.from)
    : ((await app.store.inventories.newest(earlier)) ?? to);
  return {
    from: heading(from),
    to: heading(to),
    hardware: hardwareDifferences(from, to),
    values: valueChanges(from.inventory, to.inventory),
  };
}

export interface Trial {
  /** Rules as documents, or the UUIDs of saved ones. By default, the saved and built-in rules of `phase`. */
  rules?: (JsonObject | string)[];
  phase?: string;
  inventory?: string;
}

async function rulesToTry({ store, settings }: App, { rules }: Trial): Promise<Rule[]> {
  const saved: Rule[] = [...(await store.inspectionRules.list()), ...(await builtInRules(settings))];
  return (rules ?? saved.map((rule) => rule.uuid)).map((each, index) => {
    if (typeof each !== 'string') return readRule(each, `rules/${index}`, { builtIn: false });
    const found = saved.find((rule) => rule.uuid === each);
    if (!found) throw notFound('Inspection rule', each);
    return found;
  });
}

async function describeChanges(
  app: App,
  node: Node,
  stored: InventoryRecord,
  changes: Changes,
  hidden: boolean,
): Promise<RuleTrialResult['changes']> {
  const shown = (list: ValueChange[]): ValueChange[] => list.map((each) => (hidden ? { ...each, after: mask } : each));
  const after = { ...node, ...changeFromEdits(node, changes.node, app.drivers), bmc_address: node.bmc_address };
  return {
    node: shown(valueChanges({ ...node }, after)),
    plugin_data: shown(valueChanges(stored.plugin_data, changes.plugin_data)),
    ports: changes.changedPorts.map(({ uuid, change }) => ({ uuid, fields: shown(valueChanges({}, change)) })),
    logs: await mapInTurns(changes.logs, ({ level, message }) => ({
      level,
      message: hidden ? mask : publicText(node, message),
    })),
    api_calls: await mapInTurns(changes.calls, ({ rule, url }) => ({
      rule,
      url: hidden ? mask : publicText(node, url),
    })),
    warnings: changes.warnings,
  };
}

/** Reports which rules match, why, and what they would change. It stores nothing and makes no API call. */
export async function tryRules(app: App, node: Node, trial: Trial): Promise<RuleTrialResult> {
  checkRulePhase(trial.phase ?? 'main');
  const all = await rulesToTry(app, trial);
  const stored = await openInventory(app, node, trial.inventory);
  const ports = await app.store.ports.list({ where: { node_uuid: node.uuid } });
  const phases = trial.rules && !trial.phase ? rulePhases : [trial.phase ?? 'main'];
  // Otherwise a rule could be written to read a password back.
  const settings = { ...app.settings, 'inspection_rules.mask_secrets': 'always' } as const;
  const rules: RuleReport[] = [];
  const answer = { inventory: stored.uuid, rules };
  try {
    const changes = await processFindings({ node, ports, findings: stored, settings, rules: { all, phases } }, rules);
    const hidden = all.some((rule) => rule.sensitive && rules.some((each) => each.matched && each.uuid === rule.uuid));
    return { ...answer, changes: await describeChanges(app, node, stored, changes, hidden), error: null };
  } catch (error) {
    return { ...answer, changes: null, error: publicText(node, messageOf(error)) };
  }
}
