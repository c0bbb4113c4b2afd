// The part of oslo.policy's rule language that checks the caller's token and the target's owner.

/** What a rule may ask of the caller, by oslo.policy's names. Null is written `None`. */
export const callerFacts = [
  'user_id',
  'user_domain_id',
  'project_id',
  'project_name',
  'project_domain_id',
  'domain_id',
  'system_scope',
  'is_admin_project',
  'is_public_api',
] as const;
export type CallerFact = (typeof callerFacts)[number];

export const targetFields = ['node.owner', 'node.lessee', 'allocation.owner', 'runbook.owner'] as const;
export type TargetField = (typeof targetFields)[number];

export type Check =
  | { kind: 'always'; verdict: boolean }
  | { kind: 'and' | 'or'; parts: Check[] }
  | { kind: 'not'; part: Check }
  | { kind: 'role' | 'rule'; name: string }
  | { kind: 'fact'; fact: CallerFact; value: string }
  /** The caller's project is in this field of the target. */
  | { kind: 'target'; field: TargetField }
  /** The caller's project is rbac_service_project_name, and rbac_service_role_elevated_access is on. */
  | { kind: 'service-project' };

function parseAtom(word: string): Check {
  if (word === '@' || word === '!') return { kind: 'always', verdict: word === '@' };
  if (word === 'project_name:%(config.service_project_name)s') return { kind: 'service-project' };
  const field = targetFields.find((each) => word === `project_id:%(${each})s`);
  if (field) return { kind: 'target', field };
  const [, left, right = ''] = /^([^:]+):([^%]+)$/.exec(word) ?? [];
  if (left === 'role') return { kind: 'role', name: right.toLowerCase() };
  if (left === 'rule') return { kind: 'rule', name: right };
  const fact = callerFacts.find((each) => each === left);
  if (fact) return { kind: 'fact', fact, value: right };
  throw new Error(
    `Wrought can't check "${word}". It knows role:NAME, rule:NAME, project_id:%(FIELD)s for ${targetFields.join(', ')}, ` +
      `and FACT:VALUE for ${callerFacts.join(', ')}`,
  );
}

/** `not` binds closest, then `and`, then `or`. An empty rule allows everyone. */
export function parseRule(text: string): Check {
  // Brackets inside a word, as in %(node.owner)s, belong to it.
  const words = text.match(/[()]|[^\s()](?:\S*[^\s)])?/g) ?? [];
  if (words.length === 0) return { kind: 'always', verdict: true };
  if (words.length > 2000) throw new Error('it has more than 2000 words');
  let at = 0;
  const skip = (word: string): boolean => words[at]?.toLowerCase() === word && ++at > 0;

  function joined(kind: 'and' | 'or', next: () => Check): Check {
    const parts = [next()];
    while (skip(kind)) parts.push(next());
    return { kind, parts };
  }
  const whole = (): Check => joined('or', () => joined('and', single));
  function single(): Check {
    if (skip('not')) return { kind: 'not', part: single() };
    if (skip('(')) {
      const inner = whole();
      if (skip(')')) return inner;
      throw new Error('a bracket is not closed');
    }
    const word = words[at++];
    if (word === undefined || /^(\)|and|or)$/i.test(word))
      throw new Error(`a check is missing before ${word ?? 'its end'}`);
    return parseAtom(word);
  }

  const check = whole();
  if (at < words.length) throw new Error(`"and" or "or" is missing before ${words[at]}`);
  return check;
}

export function rulesNamedIn(check: Check): string[] {
  if (check.kind === 'and' || check.kind === 'or') return check.parts.flatMap(rulesNamedIn);
  if (check.kind === 'not') return rulesNamedIn(check.part);
  return check.kind === 'rule' ? [check.name] : [];
}

export interface Situation {
  facts: Partial<Record<CallerFact, string>>;
  /** In lower case. */
  roles: readonly string[];
  inServiceProject: boolean;
  /** The fields of the target that hold the caller's project. */
  fields: readonly TargetField[];
  rule(name: string): boolean;
}

export function holds(check: Check, situation: Situation): boolean {
  switch (check.kind) {
    case 'always':
      return check.verdict;
    case 'and':
      return check.parts.every((part) => holds(part, situation));
    case 'or':
      return check.parts.some((part) => holds(part, situation));
    case 'not':
      return !holds(check.part, situation);
    case 'role':
      return situation.roles.includes(check.name);
    case 'rule':
      return situation.rule(check.name);
    case 'fact':
      return (situation.facts[check.fact] ?? 'None') === check.value;
    case 'target':
      return situation.fields.includes(check.field);
    case 'service-project':
      return situation.inServiceProject;
  }
}
