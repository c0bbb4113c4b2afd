import type { JsonObject } from '../../base/json.ts';
import { arrayAt, putAt } from '../kit/values.ts';
import type { Hook } from './hook.ts';

export const ramdiskError: Hook = {
  early: true,
  run({ plugin_data: { error } }) {
    if (error) throw new Error(`Ramdisk reported error: ${typeof error === 'string' ? error : JSON.stringify(error)}`);
  },
};

/** Turns hardware-detect's records of [kind, item, key, value] into nested objects. */
export const extraHardware: Hook = {
  run({ plugin_data, warnings }, { settings }) {
    const { data } = plugin_data;
    if (data === undefined) return;
    const strict = settings['inspector.extra_hardware_strict'];
    if (!Array.isArray(data) || !data.every((record) => Array.isArray(record) && (!strict || record.length === 4))) {
      warnings.push('The extra hardware data is not a list of four-part records, and is not used.');
      if (strict) delete plugin_data.data;
      return;
    }
    const extra: JsonObject = {};
    for (const record of data.map((each) => arrayAt(each)).filter((each) => each.length >= 4)) {
      const value = record[3];
      const number = typeof value === 'string' && /^\s*[-+]?\d{1,15}\s*$/.test(value) ? Number(value) : value;
      putAt(extra, record.slice(0, 3).map(String), number);
    }
    plugin_data.extra = extra;
    delete plugin_data.data;
  },
};
