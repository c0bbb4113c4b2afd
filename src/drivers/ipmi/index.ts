// The `ipmitool` power and management interfaces.
import { TransientError } from '../../base/retry.ts';
import type { Management, Power } from '../../interfaces/hardware.ts';
import { unsupported } from '../../model/errors.ts';
import { wantedBootMode } from '../../model/node.ts';
import {
  type BootTarget,
  bootSelectors,
  control,
  isOn,
  keepBootFlags,
  makerOf,
  readBoot,
  setBoot,
} from '../../protocols/ipmi/commands.ts';
import { IpmiError, nameOf, type Problem, type Send, sendRaw } from '../../protocols/ipmi/ipmitool.ts';
import { persistence } from '../driver-info.ts';
import { type Binding, unknownDevice } from '../implementation.ts';
import { parseIpmiInfo } from './info.ts';

const advice: Partial<Record<Problem, string>> = {
  unreachable: 'Check driver_info.ipmi_address and ipmi_port, and that IPMI over LAN is turned on.',
  'sign-in': 'Check driver_info.ipmi_username and driver_info.ipmi_password.',
  privilege: 'Set driver_info.ipmi_priv_level to a level that the account has, OPERATOR at least.',
  cipher: 'Set driver_info.ipmi_cipher_suite to one that it has; 3 and 17 are the usual ones.',
};

function explain(error: unknown): unknown {
  if (!(error instanceof IpmiError)) return error;
  const message = [error.message, advice[error.problem]].filter(Boolean).join(' ');
  if (error.problem === 'unsupported') return unsupported(message);
  return error.problem === 'unreachable' || error.problem === 'busy' ? new TransientError(message) : new Error(message);
}

function accessTo({ node, settings, turns, observe, beforeWrite }: Binding) {
  return async <T>(signal: AbortSignal, work: (read: Send, write: Send) => Promise<T>): Promise<T> => {
    const endpoint = parseIpmiInfo(node.driver_info);
    const timed: Send = async (request) => {
      const started = performance.now();
      let response: number[] | undefined;
      try {
        response = await sendRaw(endpoint, request, settings['ipmi.command_retry_timeout'] * 1000, signal);
        return response;
      } finally {
        if (!signal.aborted) observe('ipmi', (performance.now() - started) / 1000, response !== undefined);
      }
    };
    const read: Send = (request) => turns(nameOf(endpoint), () => timed(request), signal);
    const write: Send = (request) => turns(nameOf(endpoint), () => beforeWrite().then(() => timed(request)), signal);
    return work(read, write).catch((error: unknown) => Promise.reject(explain(error)));
  };
}

export function ipmiPower(binding: Binding): Power {
  const access = accessTo(binding);
  return {
    read: (signal) =>
      access(signal, async (read) => {
        const on = await isOn(read);
        return on === undefined ? 'unknown' : on ? 'power on' : 'power off';
      }),
    request: (target, how, signal) =>
      access(signal, async (read, write) => {
        // Many BMCs refuse to switch to the state that they are in, and a soft one would press the power button.
        if ((await isOn(read)) === (target === 'power on')) return;
        await control(write, target === 'power on' ? 'on' : how === 'soft' ? 'shutdown' : 'off');
      }),
    reset: (signal) => access(signal, async (read, write) => control(write, (await isOn(read)) ? 'restart' : 'on')),
  };
}

const devices = Object.keys(bootSelectors) as BootTarget[];

export function ipmiManagement(binding: Binding): Management {
  const { node, settings } = binding;
  const access = accessTo(binding);
  return {
    supportedBootDevices: async () => devices,
    readBootDevice: (signal) =>
      access(signal, async (read) => {
        const boot = await readBoot(read);
        return boot ? { device: boot.target, persistent: boot.persistent } : null;
      }),
    setBootDevice: (wanted, signal) =>
      access(signal, async (read, write) => {
        const device = devices.find((each) => each === wanted.device);
        if (!device) throw unknownDevice(wanted.device, devices);
        const persistent = persistence(node.driver_info, wanted.persistent);
        // IPMI has no boot mode of its own: it is a flag beside the device.
        const uefi = wantedBootMode(node) !== 'bios';
        const maker = uefi && device === 'disk' ? await makerOf(read) : undefined;
        if (settings['ipmi.disable_boot_timeout']) await keepBootFlags(write);
        await setBoot(write, device, { persistent, uefi, maker });
        return { device, persistent };
      }),
    // Vendors disagree on the byte order of the system's GUID, so it could only raise false alarms.
    identify: (signal) =>
      access(signal, async (read) => ({
        uuid: null,
        serials: [],
        vendor: (await makerOf(read)) ?? null,
        system:
          parseIpmiInfo(node.driver_info)
            .bridge.join(' ')
            .replace(/^-m \d+ /, '') || null,
      })),
    injectNmi: (signal) => access(signal, (_read, write) => control(write, 'nmi')),
  };
}
