// Enforces power locks.
//
// Guarantees:
// - Every driver in the service is bound through here, so no request, step or background task can bypass a lock.
// - The lock is read again right before each command to the BMC.

import { isTrue } from '../base/json.ts';
import type { OnWrite } from '../base/write-report.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import type { Driver, VendorMethod } from '../interfaces/hardware.ts';
import { conflict } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { lockNotice } from '../model/power-lock.ts';
import { isSameMachine } from '../model/tenancy.ts';
import type { Readers } from '../store/store.ts';

/** Why the machine's power must not change: the node is locked, or another node of the same machine, or a child. */
export async function lockOn(source: Readers, node: Node): Promise<string | null> {
  const { uuid, bmc_address } = node;
  const locked = await source.nodes.list({
    where: {
      power_lock: { not: null },
      any: [{ uuid }, { parent_node: uuid }, ...(bmc_address ? [{ bmc_address }] : [])],
    },
  });
  const own = locked.find((each) => each.uuid === uuid);
  const other = locked.find((each) =>
    each.parent_node === uuid ? !isTrue(each.driver_info.has_dedicated_power_supply) : isSameMachine(each, node),
  );
  if (own || !other) return own ? lockNotice(own) : null;
  const shared = `Node ${nodeLabel(node)} shares its power with another node`;
  return other.owner === node.owner ? `${shared}. ${lockNotice(other)}` : `${shared}, which is locked. Ask its owner.`;
}

type Call<Args extends unknown[], T> = (...args: Args) => Promise<T>;

export function guardPower(drivers: Drivers, store: Readers): Drivers {
  function bind(node: Node, beforeWrite?: () => Promise<void>, onWrite?: OnWrite): Driver {
    async function check(): Promise<void> {
      const notice = await lockOn(store, node);
      if (notice) throw conflict(notice);
    }
    const checked =
      <Args extends unknown[], T>(call: Call<Args, T>): Call<Args, T> =>
      (...args) =>
        check().then(() => call(...args));
    const driver = drivers.bind(node, beforeWrite, onWrite);
    // A request may wait and try again for a long time, so each of its writes is checked too.
    const { power, firmware, management, vendor } = drivers.bind(node, () => check().then(beforeWrite), onWrite);
    const methods = Object.entries(vendor).map(([name, method]): [string, VendorMethod] => [
      name,
      method.mayChangePower ? method : (driver.vendor[name] ?? method),
    ]);
    return {
      ...driver,
      power: {
        ...power,
        async request(target, how, signal, limitMs) {
          const notice = await lockOn(store, node);
          if (!notice) return power.request(target, how, signal, limitMs);
          if ((await power.read(signal)) !== target) throw conflict(notice);
        },
        reset: power.reset && checked(power.reset.bind(power)),
      },
      // An interrupt crashes the system, and a BMC may restart the machine to apply new firmware.
      management: {
        ...driver.management,
        injectNmi: management.injectNmi && checked(management.injectNmi.bind(management)),
      },
      firmware,
      vendor: Object.fromEntries(methods),
    };
  }
  return { ...drivers, bind, apart: (onExchange) => guardPower(drivers.apart(onExchange), store) };
}
