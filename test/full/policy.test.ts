// Asks Ironic's own policy engine about every rule, role, scope and ownership, and compares.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { compilePolicy, rightsOf } from '../../src/auth/keystone/site-policy.ts';
import { run } from '../../src/base/spawn.ts';
import { type Role, roles } from '../../src/model/caller.ts';
import { allowed, isPolicyName, policyNames } from '../../src/model/policy.ts';
import { lacksPeer, peerCommand } from '../support/peer.ts';
import { folderForTest } from '../support/service.ts';

const script = `
import json, sys
from ironic.conf import CONF
from ironic.common import policy
CONF([], project='ironic')
def ask(rule, case):
    project = case['project']
    # Keystone adds the roles that one implies.
    ladder = ['admin', 'manager', 'member', 'reader']
    held = ladder[ladder.index(case['role']):] if case['role'] in ladder else [case['role']]
    who = {'roles': held, 'project_id': project, 'project_name': project, 'system_scope': None if project else 'all'}
    target = {kind + '.owner': case['owner'] for kind in ('node', 'allocation', 'runbook')}
    return bool(policy.get_enforcer().enforce(rule, {**target, 'node.lessee': case['lessee']}, who))
cases = json.load(sys.stdin)
rules = [rule.name for rule in policy.list_policies() if rule.name.startswith('baremetal:')]
json.dump({rule: [ask(rule, case) for case in cases] for rule in rules}, sys.stdout)
`;

const cases = roles.flatMap((role: Role) => [
  { role, project: null, owner: 'theirs', lessee: 'theirs' },
  { role, project: 'ours', owner: 'ours', lessee: 'theirs' },
  { role, project: 'ours', owner: 'theirs', lessee: 'ours' },
  { role, project: 'ours', owner: 'theirs', lessee: 'theirs' },
]);

it.skipIf(lacksPeer())("grants what Ironic's default policy grants", async () => {
  const { stdout } = await run(peerCommand, ['run', 'python3', '-c', script], {
    cwd: folderForTest(),
    input: JSON.stringify(cases),
  });
  const verdicts = Object.entries(JSON.parse(stdout) as Record<string, boolean[]>);
  const differences = verdicts.flatMap(([policy, theirs]) =>
    isPolicyName(policy)
      ? cases
          .filter((each, index) => allowed({ ...each, user: null, roles: [each.role] }, policy, each) !== theirs[index])
          .map(({ role, project, owner }) => `${policy}: ${role} of ${project} on ${owner}`)
      : `${policy} is missing`,
  );
  // docs/security.md has the one about runbooks; the other rule is for Ironic's roles of before 2021.
  const runbooks = ['get', 'delete', 'update', 'use'].map(
    (verb) => `baremetal:runbook:${verb}: service of ours on theirs`,
  );
  expect(new Set(differences)).toEqual(new Set([...runbooks, 'baremetal:allocation:create_pre_rbac is missing']));
});

const sitePolicy = {
  operator: 'role:Ops or (role:admin and not project_name:service)',
  service_role: 'role:service and (project_name:%(config.service_project_name)s or user_id:nova)',
  'baremetal:node:get': 'rule:operator or rule:is_node_owner or role:reader and system_scope:all',
  'baremetal:node:get:last_error': 'rule:is_node_lessee',
  'baremetal:node:update': 'rule:operator',
  'baremetal:node:update:name': '',
  'baremetal:node:set_power_state': '!',
  'baremetal:node:set_maintenance': 'rule:is_admin',
  'baremetal:node:validate': 'not rule:baremetal:node:inject_nmi AND project_domain_id:default',
  'baremetal:volume:get': 'project_id:%(node.owner)s and project_id:%(node.lessee)s',
  'baremetal:allocation:delete': 'rule:is_allocation_owner or domain_id:None and role:ops',
  'baremetal:chassis:get': '@',
};

const siteScript = `
import json, sys
from ironic.conf import CONF
from ironic.common import policy
CONF([], project='ironic')
policy.init_enforcer(policy_file='/mnt/policy.json')
def ask(rule, case):
    target = {'node.owner': case['owner'], 'node.lessee': case['lessee'], 'allocation.owner': case['owner'],
              'config.service_project_name': 'service'}
    return bool(policy.get_enforcer().enforce(rule, target, {**case['facts'], 'roles': case['roles']}))
cases = json.load(sys.stdin)
rules = [rule.name for rule in policy.list_policies() if rule.name.startswith('baremetal:')]
json.dump({rule: [ask(rule, case) for case in cases] for rule in rules}, sys.stdout)
`;

const siteCases = [
  ['admin', 'manager', 'member', 'reader'],
  ['member', 'reader'],
  ['reader'],
  ['service'],
  ['ops'],
].flatMap((held) =>
  [null, 'ours', 'service'].flatMap((project) =>
    [0, 1, 2, 3].map((bits) => ({
      roles: held,
      project,
      owner: (bits & 1 && project) || 'theirs',
      lessee: (bits & 2 && project) || 'theirs',
      facts: {
        user_id: project === 'ours' && held[0] === 'service' ? 'nova' : 'someone',
        domain_id: null,
        project_id: project,
        project_name: project,
        project_domain_id: project && 'default',
        system_scope: project ? null : 'all',
      },
    })),
  ),
);

it.skipIf(lacksPeer()).each([{}, sitePolicy])(
  'reads a policy file and the service role as Ironic does: %#',
  async (rules) => {
    const cwd = folderForTest();
    writeFileSync(join(cwd, 'policy.json'), JSON.stringify(rules));
    const { stdout } = await run(peerCommand, ['run', 'python3', '-c', siteScript], {
      cwd,
      input: JSON.stringify(siteCases),
    });
    const theirs = JSON.parse(stdout) as Record<string, boolean[]>;
    const policy = compilePolicy(
      new Map(Object.entries<string>(rules).map(([name, text]) => [name, { text, file: '' }])),
    );
    const differences = siteCases.flatMap((each, index) => {
      const plain = { user: null, project: each.project, roles: roles.filter((role) => each.roles.includes(role)) };
      const subject = { roles: each.roles, facts: each.facts as object, inServiceProject: each.project === 'service' };
      const caller = { ...plain, rights: rightsOf(policy, subject, plain) };
      // Ironic's API asks these rules only of a caller who fails the threshold, which for a list it judges without a node.
      const isHidden = (name: string) => /node:get:(last_error|reservation|driver_)/.test(name);
      const verdict = (name: string) =>
        theirs[name]![index] || (isHidden(name) && theirs['baremetal:node:get:filter_threshold']![index - (index % 4)]);
      return policyNames
        .filter((name) => name in theirs && !name.includes('runbook') && allowed(caller, name, each) !== verdict(name))
        .map((name) => `${name}: ${each.roles[0]} of ${each.project}, owner ${each.owner}, lessee ${each.lessee}`);
    });
    expect(differences).toEqual([]);
  },
);
