// The hardware type `hook`: the site's own program or web service switches the power and sets the boot device.
// Only the settings say what is called. A node's driver_info is data in the request.
import type { JsonObject } from '../base/json.ts';
import type { Management, Power } from '../interfaces/hardware.ts';
import { badValue, infoText, requiredText } from './kit/driver-info.ts';
import { type Binding, unknownDevice } from './kit/implementation.ts';

export const hookProperties = {
  hook_address: "What tells the site's driver_hook which machine this is, such as pdu-3/7. Required.",
  hook_username: 'A user name for the hook. Optional.',
  hook_password: 'A password for the hook. Optional.',
};

const devices = ['pxe', 'disk', 'cdrom', 'bios'];

export function hookAddress(info: JsonObject): string {
  const address = requiredText(info, 'hook_address', 'what tells the hook which machine this is');
  if (/^[\w[][\w.:/[\]-]{0,254}$/.test(address)) return address;
  throw badValue('hook_address', 'up to 255 letters, digits and the signs . : / [ ] _ -');
}

/** A request with a `change` is a write. */
async function ask(binding: Binding, action: string, signal: AbortSignal, change?: JsonObject): Promise<JsonObject> {
  const { uuid, name, driver_info: info } = binding.node;
  const [username = null, password = null] = [infoText(info, 'hook_username'), infoText(info, 'hook_password')];
  const request = { action, ...change, node: { uuid, name }, address: hookAddress(info), username, password };
  return (await binding.driverHook?.(request, signal, change && binding.beforeWrite)) ?? {};
}

const badAnswer = (action: string, example: string): Error =>
  new Error(`The driver_hook must answer ${action} with JSON such as ${example}.`);

export function hookPower(binding: Binding): Power {
  const read: Power['read'] = async (signal) => {
    const { power } = await ask(binding, 'read_power', signal);
    if (power === 'on' || power === 'off') return `power ${power}`;
    if (power === 'unknown') return power;
    throw badAnswer('read_power', '{"power": "on"}');
  };
  return {
    read,
    // The step then reads the power until it has changed.
    async request(target, how, signal) {
      if ((await read(signal)) === target) return;
      await ask(binding, 'set_power', signal, { power: target === 'power on' ? 'on' : 'off', soft: how === 'soft' });
    },
  };
}

export function hookManagement(binding: Binding): Management {
  const readBootDevice: Management['readBootDevice'] = async (signal) => {
    const { device, persistent } = await ask(binding, 'read_boot_device', signal);
    if (device === null) return null;
    if (typeof device === 'string' && typeof persistent === 'boolean') return { device, persistent };
    throw badAnswer('read_boot_device', '{"device": "pxe", "persistent": false}');
  };
  return {
    supportedBootDevices: async () => devices,
    readBootDevice,
    async setBootDevice({ device, persistent }, signal) {
      if (!devices.includes(device)) throw unknownDevice(device, devices);
      await ask(binding, 'set_boot_device', signal, { device, persistent });
      const now = await readBootDevice(signal);
      if (now?.device === device && (now.persistent || !persistent)) return now;
      throw new Error(`The driver_hook accepted the boot device ${device}, but read_boot_device does not show it.`);
    },
  };
}
