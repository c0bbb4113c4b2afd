import type { JsonObject } from '../../base/json.ts';
import { rulePhases } from '../../inspection/rules/check.ts';
import type { InspectionRule } from '../../model/resources.ts';
import { inspectionRules } from '../../services/inspection-rules.ts';
import { flag, integer, listOf, object, oneOf, orElse } from '../kit/kinds.ts';
import { editable, type FieldOptions, field, identityFields, mandatory, optionalText } from './fields.ts';
import { defineResource } from './resource.ts';

/** A sensitive rule never shows its conditions or actions again. */
function entries(list: 'conditions' | 'actions'): FieldOptions<InspectionRule> {
  const show = ({ op, args, loop, multiple = 'any' }: JsonObject): JsonObject =>
    loop && Object.keys(loop).length > 0
      ? { op, args, loop, ...(list === 'conditions' && { multiple }) }
      : { op, args };
  return { reads: ['sensitive'], show: (rule) => (rule.sensitive ? null : rule[list].map(show)) };
}

export const inspectionRuleRoutes = defineResource<InspectionRule>({
  path: 'inspection_rules',
  param: 'rule',
  since: 96,
  writesBefore: 405,
  records: inspectionRules,
  fields: {
    ...identityFields('inspection_rules'),
    description: field(optionalText(), { ...editable, shown: 'brief' }),
    priority: field(orElse(integer(0, 9999), 0), { ...editable, shown: 'brief' }),
    phase: field(orElse(oneOf(rulePhases), 'main'), { ...editable, filter: true, shown: 'brief' }),
    sensitive: field(orElse(flag, false), editable),
    conditions: field(orElse(listOf(object), []), { ...editable, ...entries('conditions') }),
    actions: field(listOf(object, 1), { ...mandatory, ...entries('actions') }),
  },
}).routes;
