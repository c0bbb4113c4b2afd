import { invalid } from '../model/errors.ts';
import { defineRecords } from './records.ts';

export const chassis = defineRecords({
  table: 'chassis',
  policies: {
    get: 'baremetal:chassis:get',
    list: 'baremetal:chassis:get',
    create: 'baremetal:chassis:create',
    update: 'baremetal:chassis:update',
    delete: 'baremetal:chassis:delete',
  },
  async beforeDelete({ tx }, { uuid }) {
    const count = await tx.nodes.count({ chassis_uuid: uuid });
    if (count > 0) throw invalid(`Chassis ${uuid} contains nodes (${count}). Move or delete them first.`);
  },
});
