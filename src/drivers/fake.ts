// `fake-hardware`: a machine that exists only in memory, for trying out the API and its clients.

import { sleep } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import type { Boot, Indicator, Management, MediaKind, Power, VendorMethod } from '../interfaces/hardware.ts';
import { invalid } from '../model/errors.ts';
import { type DelayRange, drawDelayMs } from '../model/settings/kinds.ts';
import type { FakeMachine } from './kit/fake-machines.ts';
import { type Binding, unknownDevice } from './kit/implementation.ts';

export const fakeProperties = {
  B1: 'An example property, which nothing reads. Required.',
  B2: 'Another example property, which nothing reads. Required.',
};

async function pause(range: DelayRange, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  const ms = drawDelayMs(range);
  if (ms > 0) await sleep(ms, signal);
}

/** The power state lives only in the stored node, so that every conductor sees the same one. */
export function fakePower({ node, settings }: Binding): Power {
  let state = node.power_state;
  const delay = (signal: AbortSignal): Promise<void> => pause(settings['fake.power_delay'], signal);
  return {
    async read(signal) {
      await delay(signal);
      return state ?? 'unknown';
    },
    async request(target, _how, signal) {
      await delay(signal);
      state = target;
    },
    async reset(signal) {
      await delay(signal);
      state = 'power on';
    },
  };
}

export function fakeBoot({ settings }: Binding): Boot {
  const delay = (signal: AbortSignal): Promise<void> => pause(settings['fake.boot_delay'], signal);
  return { carriesToken: false, prepare: (_url, _persistent, signal) => delay(signal), cleanUp: delay };
}

const indicators: Indicator[] = [
  { component: 'chassis', name: 'led-0', readonly: true, states: ['off', 'on'] },
  { component: 'system', name: 'led', readonly: false, states: ['blinking', 'off', 'on'] },
];

const mediaTypes: [MediaKind, string[]][] = [
  ['cdrom', ['CD', 'DVD']],
  ['disk', ['USBStick']],
  ['floppy', ['Floppy']],
];

function findIndicator(component: string, name: string): Indicator {
  const found = indicators.find((each) => each.component === component && each.name === name);
  if (found) return found;
  throw invalid(`Invalid indicator ${name}@${component}. This node has led-0@chassis and led@system.`);
}

export function fakeManagement({ node, settings, fakes }: Binding): Management {
  // A real deploy interface sets the boot device to the disk when it finishes, so offer that too.
  const devices = node.deploy_interface === 'fake' ? ['pxe'] : ['pxe', 'disk', 'cdrom'];

  async function look(signal: AbortSignal): Promise<FakeMachine> {
    await pause(settings['fake.management_delay'], signal);
    return fakes.get(node.uuid) ?? {};
  }

  async function change(signal: AbortSignal, edit: (machine: FakeMachine) => FakeMachine): Promise<void> {
    await look(signal);
    const machine = fakes.get(node.uuid) ?? {};
    fakes.set(node.uuid, { ...machine, ...edit(machine) });
  }

  return {
    supportedBootDevices: async () => devices,
    readBootDevice: (signal) => look(signal).then(() => ({ device: 'pxe', persistent: false })),
    async setBootDevice(wanted, signal) {
      await look(signal);
      if (!devices.includes(wanted.device)) throw unknownDevice(wanted.device, devices);
      return wanted;
    },
    readBootMode: async (signal) => (await look(signal)).bootMode ?? node.boot_mode,
    setBootMode: (bootMode, signal) => change(signal, () => ({ bootMode })),
    readSecureBoot: async (signal) => (await look(signal)).secureBoot ?? node.secure_boot,
    setSecureBoot: (secureBoot, signal) => change(signal, () => ({ secureBoot })),
    injectNmi: (signal) => pause(settings['fake.management_delay'], signal),
    media: {
      async list(signal) {
        const { media = {} } = await look(signal);
        return mediaTypes.map(([kind, media_types]) => ({
          image: media[kind] ?? null,
          inserted: media[kind] !== undefined,
          media_types,
        }));
      },
      insert: (kind, url, signal) => change(signal, ({ media }) => ({ media: { ...media, [kind]: url } })),
      eject: (kind, signal) => change(signal, ({ media }) => ({ media: { ...media, [kind]: undefined } })),
      ejectAll: (signal) => change(signal, () => ({ media: {} })),
    },
    indicators: {
      list: (signal) => look(signal).then(() => indicators),
      async read(component, name, signal) {
        return findIndicator(component, name).readonly ? 'on' : ((await look(signal)).led ?? 'on');
      },
      async set(component, name, led, signal) {
        const { readonly, states } = findIndicator(component, name);
        if (readonly) throw invalid(`The indicator ${name}@${component} is read-only.`);
        if (!states.includes(led)) throw invalid(`Invalid indicator state ${led}. Use one of: ${states.join(', ')}.`);
        await change(signal, () => ({ led }));
      },
    },
  };
}

export function fakeVendor({ settings, log }: Binding): Record<string, VendorMethod> {
  const comparing = (method: string, word: string, more: Partial<VendorMethod> = {}): VendorMethod => {
    const checkArgs = (args: JsonObject): void => {
      if (!args.bar) throw invalid(`Parameter 'bar' not passed to method '${method}'.`);
    };
    return {
      description: `Tells whether the argument "bar" is "${word}".`,
      httpMethods: ['POST'],
      async: true,
      checkArgs,
      async call(_httpMethod, args, signal) {
        checkArgs(args);
        await pause(settings['fake.vendor_delay'], signal);
        return args.bar === word;
      },
      ...more,
    };
  };
  return {
    second_method: comparing('second_method', 'kazoo'),
    third_method_sync: comparing('third_method_sync', 'meow', { async: false }),
    fourth_method_shared_lock: comparing('fourth_method_shared_lock', 'woof', { sharesNode: true }),
    log_passthrough: {
      description: 'Writes the names of its arguments to the debug log.',
      httpMethods: ['POST'],
      async: true,
      async call(_httpMethod, args, signal) {
        log.debug({ arguments: Object.keys(args) }, 'A fake vendor method was called');
        await pause(settings['fake.vendor_delay'], signal);
        return null;
      },
    },
  };
}
