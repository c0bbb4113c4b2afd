// Makes an imported node safe to store: one that can't work here is put in maintenance, with the reason.

import { isObject, type Json, type JsonObject, omit } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import { missingSupport } from '../data-migrations/lacking.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import { classicDrivers, currentInterface } from '../model/classic-drivers.ts';
import { withEraseDue } from '../model/disks/record.ts';
import { invalid } from '../model/errors.ts';
import { isGlanceImage } from '../model/instance/references.ts';
import type { InternalInfo } from '../model/internal-info.ts';
import { capability, faults, interfaceKinds, type Node } from '../model/node.ts';
import { atRest } from '../model/progress.ts';
import { type ProvisionState, phases, provisionStates, tenantStates } from '../model/states.ts';
import { type ColumnDefinition, tables } from '../store/tables.ts';
import { type ImportedFields, isMasked } from './records.ts';

export interface NodeContext {
  drivers: Drivers;
  masks: boolean;
  dropRamdisks: boolean;
  hasGlance: boolean;
  /** The value for a masked key of driver_info, if it is known. */
  secretFor: (key: string, maskedKeys: readonly string[]) => Json | undefined;
  /** The values for masked keys of instance_info. */
  knownInstance: JsonObject;
}

export interface PreparedNode {
  node: Node;
  configDrive: Json | undefined;
  /** Why it is in maintenance. */
  holds: string[];
  /** Worded the same for every node, so that the report can group them. */
  notes: string[];
}

const blankNode = Object.fromEntries(
  Object.entries<ColumnDefinition>(tables.nodes.columns).map(([name, { fallback }]) => [name, fallback]),
) as unknown as Node;

const oneOf = <T>(values: readonly T[], value: unknown): T | null => values.find((each) => each === value) ?? null;

function withStates(fields: ImportedFields, foundState: unknown): Node {
  // Before API 1.2 an available node had no state.
  const provision_state = foundState === null ? 'available' : oneOf(provisionStates, foundState);
  if (!provision_state) throw invalid(`Its provision_state, ${JSON.stringify(foundState)}, is not known.`);
  return {
    ...blankNode,
    ...fields,
    provision_state,
    target_provision_state: oneOf(provisionStates, fields.target_provision_state),
    power_state: oneOf(['power on', 'power off'] as const, fields.power_state),
    boot_mode: oneOf(['uefi', 'bios'] as const, fields.boot_mode),
    fault: oneOf(faults, fields.fault),
    reservation: null,
  };
}

function failedStateOf(state: ProvisionState): ProvisionState | undefined {
  const phase = Object.values(phases).find((each) => Object.values<string>(each).includes(state));
  return phase?.failed === state ? undefined : phase?.failed;
}

/** Ironic's steps can't be resumed here, so the node ends as that operation would have on a failure. */
function endOperations({ node, holds }: PreparedNode): void {
  const failed = failedStateOf(node.provision_state);
  if (failed) {
    const reason = `It was in state "${node.provision_state}", and that operation was not resumed.`;
    const target = failed === 'enroll' || failed === 'error' ? null : node.target_provision_state;
    const { provision_updated_at } = node;
    Object.assign(node, atRest(node, failed, target), { provision_updated_at, last_error: reason });
    holds.push(reason);
  }
  if (node.target_power_state !== null) holds.push(`A change to "${node.target_power_state}" was under way.`);
  node.target_power_state = null;
}

function settleInterfaces({ node, notes }: PreparedNode, { types }: Drivers): void {
  node.network_interface ??= 'noop';
  node.storage_interface ??= 'noop';
  if (classicDrivers.has(node.driver)) return;
  const type = types.find((each) => each.name === node.driver);
  for (const kind of interfaceKinds) {
    const field = `${kind}_interface` as const;
    const offered = type?.interfaces[kind] ?? [];
    // An older Ironic has fewer kinds of interface.
    const old: string = node[field] ?? oneOf(offered, `no-${kind}`) ?? offered[0] ?? `no-${kind}`;
    node[field] = currentInterface(node.driver, kind, old);
    if (node[field] !== old) notes.push(`${field} ${old} is called ${node[field]} here.`);
  }
}

const maskedKeys = (info: JsonObject): string[] => Object.keys(info).filter((key) => isMasked(info[key]));

function replaceMasks({ node, holds, notes }: PreparedNode, { secretFor, knownInstance }: NodeContext): void {
  if (typeof node.driver_info.content === 'string' && node.driver_info.content.includes('Redacted'))
    throw invalid('This account may not read its driver_info. Use a system-scoped one.');
  const masked = maskedKeys(node.driver_info);
  const known = Object.fromEntries(masked.map((key) => [key, secretFor(key, masked)]));
  const absent = masked.filter((key) => known[key] === undefined);
  node.driver_info = omit({ ...node.driver_info, ...known }, absent);
  if (absent.length > 0) {
    // Signing in every minute without the password would lock the BMC's account.
    const usesBmc = (classicDrivers.get(node.driver)?.interfaces.power ?? node.power_interface) !== 'fake';
    const advice = "Import again with --passwords SHEET, or from Ironic's database.";
    (usesBmc ? holds : notes).push(`Ironic's API masks driver_info.${absent.join(', ')}. ${advice}`);
  }
  node.driver_internal_info = omit(node.driver_internal_info, maskedKeys(node.driver_internal_info));
  for (const key of maskedKeys(node.instance_info)) {
    const value = knownInstance[key];
    node.instance_info =
      value === undefined ? omit(node.instance_info, [key]) : { ...node.instance_info, [key]: value };
    if (value === undefined)
      notes.push(`Ironic's API masks instance_info.${key}, so it was left out. A rebuild may need it.`);
  }
}

function settleRamdisks({ node, notes }: PreparedNode, { dropRamdisks: dropAll, hasGlance }: NodeContext): void {
  if (node.boot_interface === 'fake') return;
  const keys = Object.keys(node.driver_info).filter((key) => /^(deploy|rescue)_(kernel|ramdisk|iso)$/.test(key));
  if (keys.length === 0) return;
  const canBoot = (value: Json | undefined): boolean =>
    typeof value === 'string' && (/^(https?|file):\/\//i.test(value) || (hasGlance && isGlanceImage(value)));
  if (!dropAll && keys.every((key) => canBoot(node.driver_info[key]))) {
    notes.push(
      `driver_info.${keys.sort().join(', ')} will be booted in place of Wrought's ramdisk, so those files must stay. --drop-ramdisks leaves the keys out.`,
    );
    return;
  }
  node.driver_info = omit(node.driver_info, keys);
  const why = dropAll ? '' : ', since only a URL can be booted, or a Glance image once glance.auth_type is set';
  notes.push(`Left out driver_info.${keys.sort().join(', ')}${why}. Wrought's own ramdisk is used.`);
}

/** Ironic copies these from Glance for each deploy. Kept, they would describe the wrong image after a rebuild. */
function forgetGlanceCopies(node: Node): void {
  if (!isGlanceImage(node.instance_info.image_source) || !node.instance_info.image_properties) return;
  const copied = ['url', 'checksum', 'os_hash_algo', 'os_hash_value', 'disk_format', 'type'].map(
    (key) => `image_${key}`,
  );
  node.instance_info = omit(node.instance_info, copied);
}

function bootsFromIronic(node: Node): boolean {
  const option = capability(node, 'boot_option');
  // In the days of classic drivers, that was the default for a partition image.
  const byDefault = classicDrivers.has(node.driver) && node.driver_internal_info.is_whole_disk_image === false;
  return node.deploy_interface === 'ramdisk' || option === 'netboot' || (byDefault && option !== 'local');
}

/** The keys that tie a node to a running agent of Ironic's. */
const agentKeys = ['agent_url', 'agent_secret_token', 'agent_secret_token_pregenerated', 'agent_verify_ca'];

/** `foundState` is the source's own value, since a record has a default in place of null. */
export function prepareNode(fields: ImportedFields, foundState: unknown, context: NodeContext): PreparedNode {
  const node = withStates(fields, foundState);
  const prepared: PreparedNode = { node, configDrive: undefined, holds: [], notes: [] };
  const { holds, notes } = prepared;
  node.traits = node.traits.toSorted();
  endOperations(prepared);
  settleInterfaces(prepared, context.drivers);
  holds.push(...missingSupport(node, context.drivers.types));
  if (context.masks) replaceMasks(prepared, context);
  settleRamdisks(prepared, context);
  forgetGlanceCopies(node);

  const { configdrive } = node.instance_info;
  if (isObject(configdrive) || (typeof configdrive === 'string' && configdrive !== '' && configdrive !== mask)) {
    prepared.configDrive = configdrive;
    node.instance_info = { ...node.instance_info, configdrive: mask };
  }
  const hasTenant = tenantStates.includes(node.provision_state);
  const marks: InternalInfo = hasTenant ? { holds_tenant: true } : {};
  node.driver_internal_info = { ...omit(node.driver_internal_info, agentKeys), ...marks };
  if (!hasTenant && node.provision_state !== 'enroll' && node.automated_clean === false)
    Object.assign(node, withEraseDue(node, 'cleaning was off for this node in Ironic'));
  if (hasTenant && bootsFromIronic(node))
    notes.push(
      "The tenant boots from the network or a virtual CD. Check that its next start works without Ironic's files.",
    );
  if (node.conductor_group !== '')
    notes.push(`Only a service with conductor.conductor_group=${node.conductor_group} drives them.`);
  node.bmc_address = context.drivers.bmcAddress({
    ...node,
    driver: classicDrivers.get(node.driver)?.type ?? node.driver,
  });

  if (holds.length > 0) {
    const before = node.maintenance && node.maintenance_reason ? [`Before: ${node.maintenance_reason}`] : [];
    Object.assign(node, {
      maintenance: true,
      maintenance_reason: ['Imported from Ironic.', ...holds, ...before].join(' '),
      fault: 'held after import',
    });
  }
  return prepared;
}
