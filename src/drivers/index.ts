import type { Logger } from '../base/log.ts';
import type { OnWrite } from '../base/write-report.ts';
import type { Drivers, Validation } from '../interfaces/drivers.ts';
import type { Driver, StorageService } from '../interfaces/hardware.ts';
import type { NetworkService } from '../interfaces/network.ts';
import { invalid, Refusal, unsupported } from '../model/errors.ts';
import type { InterfaceKind, Node } from '../model/node.ts';
import type { Probe } from '../model/probe.ts';
import type { Settings } from '../model/settings/index.ts';
import { openHook } from '../protocols/hook.ts';
import { createRedfishPool, type PoolOptions } from '../protocols/redfish/pool.ts';
import { createTurns } from '../protocols/turns.ts';
import { enabledTypes, interfaceMismatch, interfaceResolver, unknownType } from './enabled.ts';
import type { FakeMachines } from './kit/fake-machines.ts';
import type { Binding, Implementation, Observe } from './kit/implementation.ts';
import { nothingToProbe, probeOf, probePower, probeRedfish } from './probe.ts';
import type { OpenSerial } from './serial.ts';
import { openSwitch } from './switch/index.ts';
import { type BindableTable, type DriverKind, hardwareTypes, implementations, type TypeDefinition } from './table.ts';

export interface DriverOptions {
  settings: Settings;
  log: Logger;
  observe?: Observe;
  neutron?: NetworkService;
  cinder?: StorageService;
}

/** Replaces an interface that the settings no longer allow. Every call fails with the reason. */
function refusingDriver(reason: string): Driver {
  const refuse = (): Promise<never> => Promise.reject(invalid(reason));
  return {
    power: { read: refuse, request: refuse },
    management: { supportedBootDevices: refuse, readBootDevice: refuse, setBootDevice: refuse },
    boot: { carriesToken: false, prepare: refuse, cleanUp: refuse },
    inspect: { collect: refuse },
    network: { plan: () => refuse, isSame: () => false },
    storage: { attach: refuse, detach: refuse },
    vendor: {},
  };
}

export function bmcAddress({
  driver,
  driver_info,
  power_interface,
}: Parameters<Drivers['bmcAddress']>[0]): string | null {
  const hasPower = ({ interfaces }: TypeDefinition): boolean =>
    interfaces.power.some((each) => each === power_interface);
  // A fake node with a real power interface has a real BMC.
  const type = driver === 'fake-hardware' ? Object.values(hardwareTypes).find(hasPower) : hardwareTypes[driver];
  try {
    return type?.address?.(driver_info) ?? null;
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}

function serialOf({ driver }: Node): OpenSerial {
  const open = hardwareTypes[driver]?.serial;
  if (!open) throw unsupported(`Driver ${driver} has no serial console. It needs a BMC that speaks IPMI or Redfish.`);
  return open;
}

export function createDrivers({ settings, log, neutron, cinder, observe = () => {} }: DriverOptions): Drivers {
  const types = enabledTypes(settings);
  const stepHook = openHook(settings, 'step_hook');
  if (!stepHook && settings['step_hook.steps'].length > 0)
    throw invalid('step_hook.steps needs step_hook.command or step_hook.url.');
  const fakes: FakeMachines = new Map();
  const turns = createTurns(settings['bmc.max_requests']);
  const poolOptions: PoolOptions = {
    turns,
    signIns: new Map(),
    connectMs: settings['redfish.connect_timeout'] * 1000,
    readMs: settings['redfish.read_timeout'] * 1000,
    busyMs: settings['redfish.busy_timeout'] * 1000,
    attempts: settings['redfish.connection_attempts'],
    observe: (seconds, ok) => observe('redfish', seconds, ok),
  };
  const redfish = createRedfishPool(poolOptions);
  const hooks = { changeSwitch: openSwitch(settings), driverHook: openHook(settings, 'driver_hook') };
  const shared = { settings, log, observe, turns, fakes, redfish, neutron, cinder, ...hooks };

  function unusable(node: Node, kind: InterfaceKind): string | undefined {
    const type = types.find((each) => each.name === node.driver);
    return type ? interfaceMismatch(type, kind, node[`${kind}_interface`]) : unknownType(types, node.driver);
  }

  function validate(node: Node, kind: InterfaceKind): Validation {
    const name = node[`${kind}_interface`];
    if (name === `no-${kind}`) {
      return { result: null, reason: `Driver ${node.driver} does not support ${kind} (disabled or not implemented).` };
    }
    const table: Readonly<Record<string, Implementation>> = implementations[kind];
    const reason = unusable(node, kind) ?? table[name]?.problems?.(node, settings).join(' ');
    return reason ? { result: false, reason } : { result: true };
  }

  function bind(
    node: Node,
    beforeWrite = async (): Promise<void> => {},
    listener?: OnWrite,
    own?: Partial<Binding>,
  ): Driver {
    const management = (): Driver['management'] => part('management');
    const onWrite: OnWrite = (report) => {
      const { what, result, way, seconds, failures } = report;
      // Not the reasons: they are the BMC's words, which may quote a secret.
      const fields = { node: node.uuid, what, result, way, seconds, failed_ways: failures.map((each) => each.way) };
      log[failures.length > 0 ? 'info' : 'debug'](fields, 'Wrote to a BMC');
      listener?.(report);
    };
    const binding: Binding = { ...shared, ...own, management, node, beforeWrite, onWrite };
    const table: BindableTable = implementations;
    const part = <K extends DriverKind>(kind: K): Driver[K] => {
      const reason = unusable(node, kind);
      const implementation = table[kind][node[`${kind}_interface`]];
      return implementation && !reason ? implementation.bind(binding) : refusingDriver(reason ?? '')[kind];
    };
    return {
      power: part('power'),
      management: part('management'),
      boot: part('boot'),
      inspect: part('inspect'),
      console: part('console'),
      vendor: part('vendor'),
      network: part('network'),
      storage: part('storage'),
      bios: part('bios'),
      firmware: part('firmware'),
      raid: part('raid'),
    };
  }

  async function probe(node: Node, wantsMacs: boolean, signal: AbortSignal): Promise<Probe> {
    const { result, reason = '' } = validate(node, 'power');
    if (result === false) return probeOf({ settings: ['failed', reason] });
    const address = bmcAddress(node);
    if (address === null) return nothingToProbe();
    const driver = bind(node);
    if (!node.power_interface.endsWith('redfish')) return probePower(address, driver, signal);
    // Use a new pool: an open session survives a password change, so it would not test the password.
    const own = createRedfishPool({ ...poolOptions, attempts: 2, busyMs: 3000 });
    const beforeWrite = (): Promise<never> => Promise.reject(new Error('A probe changes nothing.'));
    const management = (): Driver['management'] => driver.management;
    const binding = { ...shared, management, node, beforeWrite, onWrite() {}, redfish: own };
    return probeRedfish(binding, wantsMacs, signal).finally(() => own.close());
  }

  const drivers: Drivers = {
    types,
    probe,
    resolveInterfaces: interfaceResolver(types, settings),
    bmcAddress,
    validate,
    bind,
    apart(onExchange) {
      const own = { onExchange, redfish: createRedfishPool({ ...poolOptions, onExchange }) };
      return {
        ...drivers,
        bind: (node, beforeWrite, onWrite) => bind(node, beforeWrite, onWrite, own),
        close: () => own.redfish.close(),
      };
    },
    callStepHook: stepHook ?? (() => Promise.reject(new Error('This conductor has no step_hook.'))),
    requireSerial: (node) => void serialOf(node),
    openSerial: async (node, signal) => serialOf(node)({ node, settings }, signal),
    async forget(nodeUuid) {
      fakes.delete(nodeUuid);
      await redfish.release(nodeUuid);
    },
    close: () => redfish.close(),
  };
  return drivers;
}
