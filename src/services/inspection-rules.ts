import { checkRule } from '../inspection/rules/check.ts';
import { invalid } from '../model/errors.ts';
import { defineRecords } from './records.ts';

export const inspectionRules = defineRecords({
  table: 'inspectionRules',
  policies: {
    get: 'baremetal:inspection_rule:get',
    list: 'baremetal:inspection_rule:list_all',
    create: 'baremetal:inspection_rule:create',
    update: 'baremetal:inspection_rule:update',
    delete: 'baremetal:inspection_rule:delete',
  },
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
