import type { JsonObject } from '../../base/json.ts';
import { maskForReaders } from '../../base/masking.ts';
import { mask, maskSecrets } from '../../base/redact.ts';
import { faults, type InterfaceKind, interfaceKinds, type Node } from '../../model/node.ts';
import { allowed, type PolicyName } from '../../model/policy.ts';
import { provisionStates } from '../../model/states.ts';
import { conductorOf, liveConductors } from '../../services/conductors.ts';
import { leasesFromOthers } from '../../services/nodes.ts';
import { flag, matching, nullable, object, oneOf, orElse, refine, text, uuid, uuidOrName } from '../kit/kinds.ts';
import {
  dictionary,
  editable,
  type FieldOptions,
  type Fields,
  field,
  identityFields,
  linksTo,
  optionalText,
  output,
  time,
} from './fields.ts';
import { nodeName, traitList } from './names.ts';
import { networkData } from './network-data.ts';
import type { IronicCall } from './route.ts';

/** The version that brought each interface to nodes. */
export const interfaceSince: Record<InterfaceKind, number> = {
  network: 20,
  boot: 31,
  console: 31,
  deploy: 31,
  inspect: 31,
  management: 31,
  power: 31,
  raid: 31,
  vendor: 31,
  storage: 33,
  rescue: 38,
  bios: 40,
  firmware: 86,
};

const guardedBy = (patch: PolicyName) => ({ create: true, patch }) as const;

/** For what a lessee may not read. */
function ownersOnly(name: 'driver_info' | 'driver_internal_info' | 'last_error' | 'reservation'): FieldOptions<Node> {
  const policy = `baremetal:node:get:${name}` as const;
  const notice = `** Redacted - requires ${policy} permission. **`;
  const redacted = name.endsWith('_info') ? { content: notice } : notice;
  // The other fields are read-only, so their URLs can be masked for everyone.
  const masked = name === 'driver_info' ? maskSecrets : maskForReaders;
  return {
    reads: ['owner', 'lessee'],
    seenInAll: async ({ app, caller }) =>
      allowed(caller, policy) ||
      (caller.project !== null &&
        allowed(caller, policy, { owner: caller.project }) &&
        !allowed(caller, 'baremetal:node:list_all') &&
        !(await leasesFromOthers(app, caller.project))),
    show: (node, { caller }) => (allowed(caller, policy, node) ? masked(node[name]) : redacted),
  };
}

const currentStep = (name: `${'clean' | 'deploy' | 'service'}_step`): FieldOptions<Node> => ({
  secrets: true,
  show: (node) => maskForReaders(node[name]),
});

function showInstanceInfo({ instance_info }: Node): JsonObject {
  const shown = maskSecrets(instance_info);
  // Unlike image_source, this address is made by the service, and may be signed.
  return shown.image_url ? { ...shown, image_url: mask } : shown;
}

/** Older clients know fewer states. */
function showState({ provision_state: state }: Node, { version }: IronicCall): string | null {
  if (state === 'available' && version < 2) return null;
  return state === 'inspect wait' && version < 39 ? 'inspecting' : state;
}

const groupName = matching(/^[\w.-]*$/, 'a conductor group of letters, digits and the signs - . _');
export const conductorGroup = refine(groupName, (group) => group.toLowerCase());
const offByDefault = orElse(flag, false);
const state = oneOf(provisionStates);
const power = nullable(oneOf(['power on', 'power off']));

export const nodeFields: Fields<Node> = {
  ...identityFields('nodes'),
  name: field(nodeName, {
    since: 5,
    ...guardedBy('baremetal:node:update:name'),
    shown: 'brief',
  }),
  description: field(optionalText(4096), { since: 51, ...editable }),
  driver: field(text(), { create: 'required', patch: 'baremetal:node:update:driver_interfaces', filter: 16 }),
  driver_info: field(dictionary, {
    ...guardedBy('baremetal:node:update:driver_info'),
    ...ownersOnly('driver_info'),
    secrets: true,
  }),
  driver_internal_info: field(object, { since: 3, ...ownersOnly('driver_internal_info') }),
  ...Object.fromEntries(
    interfaceKinds.map((kind) => [
      `${kind}_interface`,
      field(optionalText(), { since: interfaceSince[kind], ...guardedBy('baremetal:node:update:driver_interfaces') }),
    ]),
  ),
  properties: field(dictionary, guardedBy('baremetal:node:update:properties')),
  extra: field(dictionary, guardedBy('baremetal:node:update_extra')),
  network_data: field(networkData, { since: 66, ...guardedBy('baremetal:node:update:network_data') }),
  traits: field(traitList, { since: 37 }),
  resource_class: field(optionalText(80), { since: 21, ...editable, filter: true }),
  chassis_uuid: field(nullable(uuid), { ...guardedBy('baremetal:node:update:chassis_uuid'), removableSince: 25 }),
  parent_node: field(nullable(uuidOrName), { since: 83, ...guardedBy('baremetal:node:update:parent_node') }),
  conductor_group: field(orElse(conductorGroup, ''), {
    since: 46,
    ...guardedBy('baremetal:node:update:conductor_group'),
    filter: true,
  }),
  conductor: field(optionalText(), {
    since: 49,
    reads: ['conductor_group', 'shard', 'driver'],
    async prepare({ app }) {
      const live = await liveConductors(app);
      return (node) => conductorOf(live, node);
    },
  }),
  shard: field(optionalText(), { since: 82, ...guardedBy('baremetal:node:update:shard') }),
  owner: field(optionalText(), { since: 50, ...guardedBy('baremetal:node:update:owner'), filter: true }),
  lessee: field(optionalText(), { since: 65, ...guardedBy('baremetal:node:update:lessee'), filter: true }),

  instance_uuid: field(nullable(uuid), {
    ...guardedBy('baremetal:node:update:instance_uuid'),
    filter: true,
    shown: 'brief',
  }),
  instance_name: field(nullable(text(255, 1)), {
    since: 104,
    ...guardedBy('baremetal:node:update_instance_info'),
    filter: true,
  }),
  instance_info: field(dictionary, {
    ...guardedBy('baremetal:node:update_instance_info'),
    secrets: true,
    show: showInstanceInfo,
  }),
  allocation_uuid: field(nullable(uuid), { since: 52 }),

  provision_state: field(nullable(state), { filter: 9, shown: 'brief', show: showState }),
  target_provision_state: field(nullable(state)),
  provision_updated_at: field(time),
  power_state: field(power, { shown: 'brief' }),
  target_power_state: field(power),
  boot_mode: field(nullable(oneOf(['uefi', 'bios'])), { since: 75, create: true }),
  secure_boot: field(nullable(flag), { since: 75, create: true }),
  health: field(optionalText(), { since: 109 }),
  last_error: field(optionalText(4096), ownersOnly('last_error')),
  reservation: field(optionalText(), ownersOnly('reservation')),
  clean_step: field(object, { since: 7, ...currentStep('clean_step') }),
  deploy_step: field(object, { since: 44, ...currentStep('deploy_step') }),
  service_step: field(object, { since: 87, ...currentStep('service_step') }),
  raid_config: field(object, { since: 12 }),
  target_raid_config: field(object, { since: 12 }),
  inspection_started_at: field(time, { since: 6 }),
  inspection_finished_at: field(time, { since: 6 }),
  console_enabled: field(offByDefault, { create: true }),

  maintenance: field(offByDefault, { ...editable, filter: true, shown: 'brief' }),
  maintenance_reason: field(output({ type: ['string', 'null'] }), { writtenWith: 'baremetal:node:set_maintenance' }),
  fault: field(nullable(oneOf(faults)), { since: 42, filter: true }),
  protected: field(offByDefault, { since: 48, patch: true }),
  protected_reason: field(optionalText(4096), { since: 48, patch: true }),
  retired: field(offByDefault, { since: 61, ...guardedBy('baremetal:node:update:retired'), filter: 1 }),
  retired_reason: field(optionalText(4096), { since: 61, ...guardedBy('baremetal:node:update:retired') }),
  automated_clean: field(nullable(flag), {
    since: 47,
    create: true,
    patch: (value) => (value === false ? 'baremetal:node:disable_cleaning' : 'baremetal:node:update'),
  }),
  disable_power_off: field(offByDefault, { since: 95, ...guardedBy('baremetal:node:update:disable_power_off') }),

  ports: linksTo((node) => `nodes/${node.uuid}/ports`),
  states: linksTo((node) => `nodes/${node.uuid}/states`, { since: 14 }),
  portgroups: linksTo((node) => `nodes/${node.uuid}/portgroups`, { since: 24 }),
  volume: linksTo((node) => `nodes/${node.uuid}/volume`, { since: 32 }),
};
