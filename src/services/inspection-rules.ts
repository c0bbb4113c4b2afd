import { checkRule } from '../inspection/rules/check.ts';
import { invalid } from '../model/errors.ts';
import { defineRecords, policiesOf } from './records.ts';

export const inspectionRules = defineRecords({
  table: 'inspectionRules',
  policies: policiesOf('inspection_rule'),
  create({ tx }, given) {
    checkRule(given);
    return tx.inspectionRules.insert(given);
  },
  checkUpdate(_work, rule, change) {
    if (change.sensitive === false) throw invalid('A sensitive rule stays sensitive. Delete it and create it anew.');
    checkRule({ ...rule, ...change });
    return change;
  },
});
