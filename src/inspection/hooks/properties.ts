import type { JsonObject } from '../../base/json.ts';
import { type InspectionDraft, setCapabilities } from '../kit/draft.ts';
import { arrayAt, objectsAt, positiveAt, stringAt } from '../kit/values.ts';
import type { Hook } from './hook.ts';

/** If the inventory lacks the value, this adds a warning and leaves the property as it was. */
function property(name: string, what: string, read: (inventory: JsonObject) => string | number | undefined): Hook {
  return {
    run(draft) {
      const value = read(draft.inventory);
      if (value === undefined) draft.warnings.push(`The inventory has no ${what}, so ${name} is not set.`);
      else draft.node.properties[name] = value;
    },
  };
}

export const architecture = property('cpu_arch', 'CPU architecture', (all) => stringAt(all, 'cpu', 'architecture'));
export const memory = property('memory_mb', 'memory size', (all) => positiveAt(all, 'memory', 'physical_mb'));
export const cpus = property('cpus', 'CPU count', (all) => positiveAt(all, 'cpu', 'count'));

export const bootMode: Hook = {
  run(draft) {
    const mode = stringAt(draft.inventory, 'boot', 'current_boot_mode');
    if (mode) setCapabilities(draft, [['boot_mode', mode]]);
  },
};

export const cpuCapabilities: Hook = {
  run(draft, { settings }) {
    const flags = arrayAt(draft.inventory, 'cpu', 'flags');
    const present = Object.entries(settings['inspector.cpu_capabilities']).filter(([flag]) => flags.includes(flag));
    if (flags.length > 0)
      setCapabilities(
        draft,
        present.map(([, name]) => [name, 'true']),
      );
  },
};

/** Collectors put them in the plugin data; newer agents also have them in the inventory. */
export function pciDevicesOf({
  inventory,
  plugin_data,
}: Pick<InspectionDraft, 'inventory' | 'plugin_data'>): JsonObject[] {
  return objectsAt(plugin_data.pci_devices === undefined ? inventory : plugin_data, 'pci_devices');
}

export const pciDevices: Hook = {
  run(draft, { settings }) {
    const counts = new Map<string, number>();
    for (const device of pciDevicesOf(draft)) {
      const alias = settings['inspector.pci_device_alias'].find(
        (each) => each.vendor_id === device.vendor_id && each.product_id === device.product_id,
      );
      if (alias) counts.set(alias.name, (counts.get(alias.name) ?? 0) + 1);
    }
    if (counts.size > 0)
      setCapabilities(
        draft,
        [...counts].map(([name, count]) => [name, String(count)]),
      );
  },
};

const nvidiaGpus = {
  '1df6': 'GV100GL',
  '1eb8': 'Tesla T4',
  '2235': 'A40',
  '2236': 'A10',
  '26b9': 'L40S',
  '26ba': 'L20',
};
const builtInAccelerators = Object.entries(nvidiaGpus).map(([device_id, model]) => ({
  vendor_id: '10de',
  device_id,
  type: 'GPU',
  device_info: `NVIDIA Corporation ${model}`,
}));

export const accelerators: Hook = {
  run(draft, { accelerators: known = builtInAccelerators }) {
    const devices = pciDevicesOf(draft);
    if (devices.length === 0) return;
    draft.node.properties.accelerators = devices.flatMap((device) => {
      const kind = known.find((each) => each.vendor_id === device.vendor_id && each.device_id === device.product_id);
      return kind ? [{ ...kind, pci_address: device.bus ?? null }] : [];
    });
  },
};
