// The `ipmitool` vendor interface.
import { isTrue, type JsonObject } from '../../base/json.ts';
import type { VendorMethod } from '../../interfaces/hardware.ts';
import { invalid } from '../../model/errors.ts';
import { resetBmc } from '../../protocols/ipmi/commands.ts';
import { readSensors } from '../../protocols/ipmi/facts.ts';
import type { Binding } from '../kit/implementation.ts';
import { ipmiAccess } from './access.ts';

function rawBytes({ raw_bytes }: JsonObject): number[] {
  const words = typeof raw_bytes === 'string' ? raw_bytes.trim().split(/\s+/) : [];
  // ipmitool reads a leading zero as octal, so an ambiguous number such as 010 is refused.
  const isByte = (word: string): boolean => /^(0x[\da-f]{1,2}|0?\d|[1-9]\d{1,2})$/i.test(word) && Number(word) < 256;
  if (words.length >= 2 && words.length <= 256 && words.every(isByte)) return words.map(Number);
  throw invalid('The argument "raw_bytes" must be 2 to 256 bytes with spaces between them, such as "0x00 0x01".');
}

export function ipmiVendor(binding: Binding): Record<string, VendorMethod> {
  const access = ipmiAccess(binding);
  return {
    send_raw: {
      description: 'Sends "raw_bytes" to the BMC: network function, command and data.',
      httpMethods: ['POST'],
      async: true,
      mayChangePower: true,
      checkArgs: (args) => void rawBytes(args),
      call: (_method, args, signal) => access(signal, ({ write }) => write(rawBytes(args), true)),
    },
    bmc_reset: {
      description: 'Restarts the BMC, and not the machine. With "warm" false it is a cold reset.',
      httpMethods: ['POST'],
      async: true,
      call: (_method, { warm = true }, signal) => access(signal, (bmc) => resetBmc(bmc, isTrue(warm)).then(() => null)),
    },
    get_sensors: {
      description: "Lists the BMC's sensors with their readings.",
      httpMethods: ['GET'],
      async: false,
      call: (_method, _args, signal) => access(signal, async (_bmc, ask) => ({ sensors: await readSensors(ask) })),
    },
  };
}
