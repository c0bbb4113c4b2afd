import { expect, test } from 'vitest';
import { pathFits } from './access-rules.ts';
import { compilePolicy } from './site-policy.ts';

test.each([
  ['/v1/nodes', '/v1/nodes', true],
  ['/v1/nodes', '/v1/nodes/a', false],
  ['/v1/nodes/*', '/v1/nodes/a', true],
  ['/v1/nodes/*', '/v1/nodes/', false],
  ['/v1/nodes/*', '/v1/nodes/a/ports', false],
  ['/v1/nodes/{node}/ports', '/v1/nodes/a.b/ports', true],
  ['/v1/**', '/v1/', true],
  ['/v1/**/power', '/v1/nodes/a/states/power', true],
  ['/v1/n.des', '/v1/nodes', false],
  [`/${'**a'.repeat(40)}b`, `/${'a'.repeat(1000)}`, false],
])('the access rule %s and the path %s: %s', (pattern, path, fits) => {
  expect(pathFits(pattern, path)).toBe(fits);
});

test.each([
  ['baremetal:node:gett', '@', 'Did you mean "baremetal:node:get"?'],
  ['baremetal:node:get', 'http://policy.example.org/%(node.owner)s', 'check "http://policy'],
  ['baremetal:node:get', 'user_id:%(node.owner)s', 'check "user_id:%(node.owner)s"'],
  ['baremetal:node:get', 'service_roles:service', 'check "service_roles:service"'],
  ['baremetal:node:get', 'rule:is_amdin', 'there is no rule is_amdin'],
  ['baremetal:node:get', 'rule:baremetal:node:get', 'leads back'],
  ['baremetal:node:get', '(role:a or role:b', 'a bracket is not closed'],
  ['baremetal:node:get', 'role:a role:b', 'is missing before role:b'],
  ['baremetal:node:get', 'role:a and', 'a check is missing'],
  ['baremetal:node:ipa_heartbeat', 'role:admin', 'it must allow anyone'],
  ['show_password', 'role:admin', 'shows secrets to nobody'],
])('the rule %s: %s is refused by its name', (name, text, reason) => {
  const compile = () => compilePolicy(new Map([[name, { text, file: 'policy.yaml' }]]));
  expect(compile).toThrow(`The rule "${name}" in policy.yaml can't be honoured`);
  expect(compile).toThrow(reason);
});
