// Handles the ways in which OpenStack's ironic-python-agent differs from our agent: it has no command keys, identifies
// its machine only in the inventory that it sends at start-up, and leaves some decisions to the service.

import { steadyNow } from '../../base/clock.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { stringAt } from '../../inspection/kit/values.ts';
import type { Agent } from '../../interfaces/agent.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { type AgentBoot, isStockAgent } from '../../model/operation.ts';
import { rootHintsOf } from '../../wire/hints.ts';
import type { CommandResult, SystemIdentity } from '../../wire/protocol.ts';
import { defineMemo } from '../kit/memo.ts';
import { warning } from './changes.ts';

/** The id of the agent's last command before the step's own; null if there was none. */
const memo = defineMemo<{ command_after: string | null }>();

export async function runsStockAgent({ records }: StepContext): Promise<boolean> {
  return isStockAgent(await records.boot());
}

/**
 * Finds the step's command, or starts it. The agent lists its commands in order, so the step stores the id of the last
 * one before it sends its own. Even after a crash, the next command of that name is then the step's.
 */
export async function stockCommand(
  context: StepContext,
  agent: Agent,
  name: string,
  params: () => Promise<JsonObject>,
): Promise<CommandResult> {
  const { operation, key, signal } = context;
  const commands = await agent.list(signal);
  const mark = memo.read(operation).command_after;
  if (mark === undefined) await context.save(memo.set('command_after', commands.at(-1)?.id ?? null));
  const later = mark === undefined ? [] : commands.slice(commands.findIndex(({ id }) => id === mark) + 1);
  // The agent lists a command without its extension's prefix, unless the command failed at once.
  const own = later.find(({ command_name }) => command_name === name || name.endsWith(`.${command_name}`));
  return own ?? agent.start(key, name, await params(), signal);
}

/** This agent's heartbeat comes up to five seconds after a command ends, so short commands are polled sooner. */
export const stockPollMs = ({ startedAt }: StepContext): number => Math.max(1000, (steadyNow() - startedAt) / 5);

/** This agent's RAID steps return the bare layout; wrap it as our agent does. */
export function stockOutcome({ step }: StepContext, result: Json, succeeded: boolean): Json {
  if (step.interface !== 'raid' || !succeeded) return null;
  if (step.step === 'delete_configuration') return { node: { raid_config: {} } };
  return isObject(result) && Array.isArray(result.logical_disks) ? { node: { raid_config: result } } : null;
}

/** Reads the machine's identity from the agent's inventory, after checking that the agent answers. */
export async function identifyStockAgent(
  context: StepContext,
  boot: AgentBoot,
  signal: AbortSignal,
): Promise<SystemIdentity> {
  await context.agentOf(boot).list(signal);
  const vendorField = (key: string): string | undefined =>
    stringAt(boot.inspection ?? {}, 'inventory', 'system_vendor', key);
  // An agent that an earlier operation left running was checked by that operation.
  if (!boot.inspection && context.operation.facts.booted) {
    context.record(
      warning(
        "ironic-python-agent sent no inventory, so its serial number was not compared with the BMC's. " +
          'Its kernel needs ipa-inspection-collectors=default.',
      ),
    );
  }
  return {
    uuid: null,
    serial: vendorField('serial_number') ?? null,
    manufacturer: vendorField('manufacturer'),
    model: vendorField('product_name'),
  };
}

export const stockAgentLimit = (what: string, fix: string): Error =>
  new Error(`ironic-python-agent ${what}. Nothing was written. ${fix}, or boot Wrought's own ramdisk.`);

/**
 * Version 10.2 honours skip_block_devices by serial or wwn when it erases, but not when it chooses the root disk, so it
 * could overwrite such a disk.
 */
export function refuseUnheededSkips({ node, operation }: StepContext): void {
  if (operation.facts.root_disk) return;
  const entries = node.properties.skip_block_devices;
  const keys = ['serial', 'wwn'];
  if (!Array.isArray(entries) || !entries.some((entry) => isObject(entry) && keys.some((key) => key in entry))) return;
  const hints = rootHintsOf(node);
  const isExact = (value: unknown): boolean => typeof value === 'string' && /^(s==\s*)?\w[\w.:-]*$/.test(value);
  if (isObject(hints) && keys.some((key) => isExact(hints[key]))) return;
  throw stockAgentLimit(
    'may choose a root disk that skip_block_devices names by serial or wwn',
    "Set root_device to the root disk's serial or wwn",
  );
}
