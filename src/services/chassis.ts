import { invalid } from '../model/errors.ts';
import { defineRecords, policiesOf } from './records.ts';

export const chassis = defineRecords({
  table: 'chassis',
  policies: policiesOf('chassis'),
  async beforeDelete({ tx }, { uuid }) {
    const count = await tx.nodes.count({ chassis_uuid: uuid });
    if (count > 0) throw invalid(`Chassis ${uuid} contains nodes (${count}). Move or delete them first.`);
  },
});
