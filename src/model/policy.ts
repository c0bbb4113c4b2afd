// Who may do what. The names and the rights are those of Ironic's default policy.
import type { Caller, Relation, Role } from './caller.ts';
import { forbidden } from './errors.ts';

/** The roles that suffice, by the caller's scope or relation to the target. `project` is any project. */
type Rule = Partial<Record<'system' | 'project' | 'owner' | 'lessee' | 'public', readonly Role[]>> | 'anyone';

/** What a right applies to: a node (also for its ports and volumes), an allocation or a runbook. */
export interface PolicyTarget {
  owner?: string | null;
  lessee?: string | null;
  public?: boolean;
}

// A role includes those below it. `service` stands apart.
const admin = ['admin'] as const;
const manager = [...admin, 'manager'] as const;
const member = [...manager, 'member'] as const;
const reader = [...member, 'reader'] as const;
const orService = (roles: readonly Role[]): readonly Role[] => [...roles, 'service'];
const anyRole = orService(reader);

const grant = <const Name extends string>(rule: Rule, names: readonly Name[]) =>
  Object.fromEntries(names.map((name) => [`baremetal:${name}`, rule])) as Record<`baremetal:${Name}`, Rule>;

const rules = {
  // Machines prove themselves with their agent token instead.
  ...grant('anyone', ['node:ipa_heartbeat', 'driver:ipa_lookup', 'driver:ipa_continue_inspection']),

  ...grant({ system: anyRole, project: anyRole }, [
    'node:list',
    'port:list',
    'portgroup:list',
    'volume:list',
    'allocation:list',
    'runbook:list',
  ]),
  ...grant({ system: anyRole }, [
    'node:list_all',
    'node:get:filter_threshold',
    'port:list_all',
    'portgroup:list_all',
    'volume:list_all',
    'allocation:list_all',
    'runbook:list_all',
    'shards:get',
    'chassis:get',
    'conductor:get',
    'driver:get',
    'driver:get_properties',
    'driver:get_raid_logical_disk_properties',
    'deploy_template:get',
    'inspection_rule:get',
    'inspection_rule:list_all',
    'webhook:get',
  ]),
  ...grant({ system: member }, [
    'node:update:owner',
    'node:update:conductor_group',
    'node:update:parent_node',
    'chassis:update',
    'allocation:create_restricted',
    'runbook:update:public',
    'runbook:update:owner',
  ]),
  ...grant({ system: admin }, [
    'node:delete',
    'node:disable_cleaning',
    'node:update:chassis_uuid',
    'node:update:shard',
    'node:update:disable_power_off',
    'node:update_owner_provisioned',
    'node:vendor_passthru',
    'driver:vendor_passthru',
    'chassis:create',
    'chassis:delete',
    'events:post',
    'deploy_template:create',
    'deploy_template:update',
    'deploy_template:delete',
    'inspection_rule:create',
    'inspection_rule:update',
    'inspection_rule:delete',
    'webhook:update',
  ]),

  ...grant({ system: orService(admin) }, ['node:create']),
  ...grant({ system: orService(admin), project: orService(admin) }, ['node:create:self_owned_node']),
  ...grant({ owner: admin }, ['node:delete:self_owned_node']),
  ...grant({ system: anyRole, owner: anyRole, lessee: reader }, [
    'node:get',
    'node:get_states',
    'node:get_indicator_state',
    'node:vif:list',
    'node:traits:list',
    'node:bios:get',
    'node:firmware:get',
    'node:vmedia:get',
    'port:get',
    'portgroup:get',
    'volume:get',
  ]),
  ...grant({ system: anyRole, owner: anyRole }, [
    'node:get:last_error',
    'node:get:reservation',
    'node:get:driver_internal_info',
    'node:get:driver_info',
    'node:history:get',
    'node:inventory:get',
  ]),
  ...grant({ system: orService(member), owner: member, lessee: member }, [
    'node:update',
    'node:update_extra',
    'node:set_power_state',
    'node:set_boot_mode',
    'node:set_secure_boot',
    'node:vmedia:attach',
    'node:vmedia:detach',
  ]),
  ...grant({ system: orService(member), owner: orService(member), lessee: manager }, [
    'node:update_instance_info',
    'node:validate',
    'node:set_maintenance',
    'node:clear_maintenance',
    'node:set_provision_state',
    'node:set_provision_state:clean_steps',
    'node:set_provision_state:service_steps',
    'node:vif:attach',
    'node:vif:detach',
    'volume:update',
  ]),
  ...grant({ system: orService(member), owner: orService(member) }, [
    'node:update:driver_info',
    'node:update:properties',
    'node:update:instance_uuid',
    'node:update:lessee',
    'node:update:network_data',
    'node:update:name',
    'node:update:retired',
    'node:set_indicator_state',
    'node:set_raid_state',
    'node:get_console',
    'node:set_console_state',
  ]),
  ...grant({ system: orService(member), owner: orService(manager) }, [
    'node:update:driver_interfaces',
    'node:get_boot_device',
    'node:set_boot_device',
    'node:inject_nmi',
    'node:traits:set',
    'node:traits:delete',
    'port:update',
    'portgroup:update',
  ]),
  ...grant({ system: orService(admin), owner: orService(manager) }, [
    'port:create',
    'port:delete',
    'portgroup:create',
    'portgroup:delete',
  ]),
  ...grant({ system: orService(member), owner: orService(manager), lessee: manager }, [
    'volume:create',
    'volume:delete',
  ]),
  ...grant({ system: anyRole, project: admin }, ['volume:view_target_properties']),

  ...grant({ system: anyRole, owner: reader }, ['allocation:get']),
  ...grant({ system: member, project: member }, ['allocation:create']),
  ...grant({ system: member, owner: member }, ['allocation:update', 'allocation:delete']),

  // In Ironic, any project's service role can read every runbook. Here it is limited to its own project.
  ...grant({ system: anyRole, owner: anyRole, public: anyRole }, ['runbook:get']),
  ...grant({ system: orService(member), project: orService(manager) }, ['runbook:create']),
  ...grant({ system: orService(member), owner: orService(manager) }, ['runbook:update', 'runbook:delete']),
  ...grant({ system: orService(member), owner: orService(manager), public: orService(member) }, ['runbook:use']),
};

export type PolicyName = keyof typeof rules;

export const isPolicyName = (name: unknown): name is PolicyName =>
  typeof name === 'string' && Object.hasOwn(rules, name);

export const policyNames = Object.keys(rules) as PolicyName[];

export const isForMachines = (policy: PolicyName): boolean => rules[policy] === 'anyone';

/** No policy.yaml can give these to a project. */
export const isSystemOnly = (policy: PolicyName): boolean =>
  /^baremetal:(chassis|driver|events|webhook):|:update_owner_provisioned$/.test(policy);

/** With rbac_service_role_elevated_access, OpenStack's own users get the rights of a system member. */
export function openToServiceProject(policy: PolicyName): boolean {
  const rule = rules[policy];
  return rule !== 'anyone' && rule.system?.includes('member') === true;
}

function relationTo({ owner, lessee }: PolicyTarget, project: string | null): Relation {
  if (project === null) return 'none';
  if (owner === project) return lessee === project ? 'both' : 'owner';
  return lessee === project ? 'lessee' : 'none';
}

export function allowed(caller: Caller, policy: PolicyName, target: PolicyTarget = {}): boolean {
  const rule = rules[policy];
  if (rule === 'anyone') return true;
  const holds = (roles?: readonly Role[]): boolean => caller.roles.some((role) => roles?.includes(role));
  const granted = caller.rights?.[policy];
  if (granted)
    return granted.includes(relationTo(target, caller.project)) || (target.public === true && holds(rule.public));
  if (caller.project === null) return holds(rule.system);
  return (
    holds(rule.project) ||
    (target.owner === caller.project && holds(rule.owner)) ||
    (target.lessee === caller.project && holds(rule.lessee)) ||
    (target.public === true && holds(rule.public))
  );
}

const places = [
  ['system', 'in system scope'],
  ['project', 'in a project'],
  ['owner', 'in the project that is its owner'],
  ['lessee', 'in the project that is its lessee'],
  ['public', 'in any project if it is public'],
] as const;

/** Throws a refusal that says which role would do. */
export function authorize(caller: Caller, policy: PolicyName, target?: PolicyTarget): void {
  const rule = rules[policy];
  if (rule === 'anyone' || allowed(caller, policy, target)) return;
  if (caller.rights?.[policy])
    throw forbidden(`Access was denied to the following resource: ${policy}. This site's policy does not allow it.`);
  const ways = places.flatMap(([place, words]) => {
    const roles = rule[place];
    if (!roles) return [];
    const least = roles.findLast((role) => role !== 'service');
    return `${least}${roles.includes('service') ? ' or service' : ''} ${words}`;
  });
  const scope = caller.project === null ? 'system scope' : `project ${caller.project}`;
  throw forbidden(
    `Access was denied to the following resource: ${policy}. It needs the role ${ways.join(', or ')}. ` +
      `You have ${caller.roles.join(' and ') || 'no role'} in ${scope}.`,
  );
}
