// Out-of-band inspection over IPMI. It finds the machine's identity, but not its processors, disks or NICs.
import { messageOf } from '../../base/text.ts';
import type { Inspect } from '../../interfaces/hardware.ts';
import { isRefusal } from '../../protocols/ipmi/errors.ts';
import { readFru, readLan, serialsIn } from '../../protocols/ipmi/facts.ts';
import type { Binding } from '../kit/implementation.ts';
import { ipmiAccess } from './access.ts';

export function ipmiInspect(binding: Binding): Inspect {
  const access = ipmiAccess(binding);
  return {
    collect: (signal) =>
      access(signal, async ({ read }, ask) => {
        const warnings: string[] = [];
        const without =
          (what: string) =>
          (error: unknown): undefined => {
            if (!isRefusal(error)) throw error;
            warnings.push(`Its ${what} are left out of the inventory. ${messageOf(error)}`);
            return undefined;
          };
        const fru = await readFru(ask).catch(without('FRU data'));
        const lan = await readLan(read).catch(without('LAN data'));
        if (!fru?.size && !lan) throw new Error(`The BMC has nothing to inspect. ${warnings.join(' ')}`);
        const first = (...names: string[]): string | undefined => names.map((name) => fru?.get(name)).find(Boolean);
        const system_vendor = {
          manufacturer: first('Product Manufacturer', 'Board Mfg'),
          product_name: first('Product Name', 'Board Product'),
          serial_number: serialsIn(fru)[0],
        };
        const inventory = { system_vendor, bmc_address: lan?.address, bmc_mac: lan?.mac };
        return { inventory, plugin_data: { fru: Object.fromEntries(fru ?? []) }, warnings };
      }),
  };
}
