// An operator's policy rules, and what they make of one caller's rights.
//
// Guarantee: a rule is either honoured or refused by its name. None is ignored.
import { messageOf } from '../../base/text.ts';
import { type Caller, type Relation, type Rights, relations } from '../../model/caller.ts';
import { didYouMean } from '../../model/nearest.ts';
import {
  allowed,
  isForMachines,
  isPolicyName,
  isSystemOnly,
  openToServiceProject,
  type PolicyName,
  policyNames,
} from '../../model/policy.ts';
import { type Check, holds, parseRule, rulesNamedIn, type Situation, type TargetField } from './policy-language.ts';

export type SitePolicy = ReadonlyMap<string, Check>;

/** Ironic's named rules, which other rules refer to with `rule:NAME`. */
const helpers = {
  service_role: 'role:service and project_name:%(config.service_project_name)s',
  is_node_owner: 'project_id:%(node.owner)s',
  is_node_lessee: 'project_id:%(node.lessee)s',
  is_allocation_owner: 'project_id:%(allocation.owner)s',
  public_api: 'is_public_api:True',
  show_password: '!',
  show_instance_secrets: '!',
  admin_api: 'role:admin or role:administrator',
  is_member: '(project_domain_id:default or project_domain_id:None) and (project_name:demo or project_name:baremetal)',
  is_observer: 'rule:is_member and (role:observer or role:baremetal_observer)',
  is_admin: 'rule:admin_api or (rule:is_member and role:baremetal_admin)',
};

const under = (prefix: string, names: string): string[] => names.split(' ').map((name) => `${prefix}:${name}`);
const hiddenFields = under('node:get', 'last_error reservation driver_internal_info driver_info');
const [oldRead, oldWrite] = ['rule:is_admin or rule:is_observer', 'rule:is_admin'];

/** Rules that Ironic split off a parent. They follow a site's rule for the parent, unless it is `oldDefault`. */
const splits: [parent: string, oldDefault: string, children: string[]][] = [
  ['node:get', oldRead, [...hiddenFields, ...under('node', 'get:filter_threshold history:get inventory:get')]],
  [
    'node:update',
    oldWrite,
    under(
      'node:update',
      'driver_info properties chassis_uuid instance_uuid lessee owner driver_interfaces network_data conductor_group name retired',
    ),
  ],
  ['node:set_maintenance', oldWrite, ['node:set_boot_device']],
  ['node:set_power_state', oldWrite, under('node', 'set_boot_mode set_secure_boot')],
  ['portgroup:get', oldRead, under('portgroup', 'list list_all')],
  ['volume:get', oldRead, under('volume', 'list list_all')],
  ['volume:update', oldWrite, ['volume:view_target_properties']],
];

/** Ironic asks this rule only when enforce_new_defaults is off. */
const neverAsked = 'baremetal:allocation:create_pre_rbac';

type Subject = Pick<Situation, 'facts' | 'roles' | 'inServiceProject'>;

/** Evaluates rules by name. `byDefault` decides an API rule that the site's policy does not set. */
function judge(
  policy: SitePolicy,
  subject: Subject,
  fields: readonly TargetField[],
  byDefault: (name: PolicyName) => boolean,
): (name: string) => boolean {
  const known = new Map<string, boolean>();
  function rule(name: string): boolean {
    const check = policy.get(name);
    const verdict =
      known.get(name) ?? (check ? holds(check, { ...subject, fields, rule }) : byDefault(name as PolicyName));
    known.set(name, verdict);
    return verdict;
  }
  return rule;
}

function checkReferences(policy: SitePolicy, name: string, path: readonly string[], sound: Set<string>): void {
  const check = policy.get(name);
  if (sound.has(name)) return;
  if (path.includes(name)) throw new Error(`it leads back to ${name}`);
  if (!check && !isPolicyName(name))
    throw new Error(`there is no rule ${name}.${didYouMean(name, [...policy.keys(), ...policyNames])}`);
  for (const next of check ? rulesNamedIn(check) : []) checkReferences(policy, next, [...path, name], sound);
  sound.add(name);
}

function checkRule(policy: SitePolicy, name: string, text: string): void {
  if (name.includes(':') && !isPolicyName(name) && name !== neverAsked)
    throw new Error(`Wrought has no such rule.${didYouMean(name, policyNames)}`);
  if (/^show_(password|instance_secrets)$/.test(name) && text.trim() !== '!')
    throw new Error('Wrought shows secrets to nobody, so it must be "!"');
  const machine = { facts: { is_public_api: 'True' }, roles: [], inServiceProject: false };
  if (isPolicyName(name) && isForMachines(name) && !judge(policy, machine, [], isForMachines)(name))
    throw new Error('machines prove themselves with their agent token and have no role, so it must allow anyone');
}

/** `written` has each rule's text and the file that it came from. */
export function compilePolicy(written: ReadonlyMap<string, { text: string; file: string }>): SitePolicy {
  const policy = new Map(Object.entries(helpers).map(([name, text]) => [name, parseRule(text)]));
  function forEachRule(work: (name: string, text: string) => unknown): void {
    for (const [name, { text, file }] of written) {
      try {
        work(name, text);
      } catch (error) {
        throw new Error(
          `The rule "${name}" in ${file} can't be honoured: ${messageOf(error).replace(/(?<![.?])$/, '.')}`,
        );
      }
    }
  }
  forEachRule((name, text) => policy.set(name, parseRule(text)));
  for (const [parent, oldDefault, children] of splits) {
    const text = written.get(`baremetal:${parent}`)?.text.trim();
    if (text === undefined || text === oldDefault) continue;
    for (const child of children.map((each) => `baremetal:${each}`))
      if (!written.has(child) && text !== `rule:${child}`) policy.set(child, parseRule(text));
  }
  const sound = new Set<string>();
  forEachRule((name) => checkReferences(policy, name, [], sound));
  forEachRule((name, text) => checkRule(policy, name, text));
  return policy;
}

function fieldsOf(name: PolicyName, relation: Relation): TargetField[] {
  const [owns, leases] = [relation === 'owner' || relation === 'both', relation === 'lessee' || relation === 'both'];
  const kind = name.split(':')[1];
  if (kind === 'allocation' || kind === 'runbook') return owns ? [`${kind}.owner`] : [];
  return [...(owns ? ['node.owner' as const] : []), ...(leases ? ['node.lessee' as const] : [])];
}

/** The caller's rights that differ from the defaults, because of the site's policy or the service project's access. */
export function rightsOf(policy: SitePolicy, subject: Subject, caller: Caller): Rights | undefined {
  const { project } = caller;
  const byRoles = (name: PolicyName, relation: Relation): boolean =>
    allowed(caller, name, {
      owner: relation === 'owner' || relation === 'both' ? project : null,
      lessee: relation === 'lessee' || relation === 'both' ? project : null,
    });
  const isService = judge(policy, subject, [], (name) => byRoles(name, 'none'))('service_role');
  function decide(name: PolicyName, relation: Relation): boolean {
    if (isForMachines(name)) return true;
    if (project !== null && isSystemOnly(name)) return false;
    const byDefault = (each: PolicyName): boolean =>
      byRoles(each, relation) || (isService && openToServiceProject(each));
    return judge(policy, subject, project === null ? [] : fieldsOf(name, relation), byDefault)(name);
  }
  const seesAllFields = decide('baremetal:node:get:filter_threshold', 'none');
  const changed = policyNames.flatMap((name) => {
    const isOpen = seesAllFields && hiddenFields.some((field) => name === `baremetal:${field}`);
    const granted = relations.filter((relation) => isOpen || decide(name, relation));
    const isDefault = relations.every((relation) => granted.includes(relation) === byRoles(name, relation));
    return isDefault ? [] : [[name, granted] as const];
  });
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
