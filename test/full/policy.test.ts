// Asks Ironic's own policy engine about every rule, role, scope and ownership, and compares.
import { expect, it } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { type Role, roles } from '../../src/model/caller.ts';
import { allowed, isPolicyName } from '../../src/model/policy.ts';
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
