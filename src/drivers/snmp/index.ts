// The `snmp` power interface: one outlet of a switched PDU.
import { sleep } from '../../base/clock.ts';
import { TransientError } from '../../base/retry.ts';
import type { Power } from '../../interfaces/hardware.ts';
import { unsupported } from '../../model/errors.ts';
import { exchange, SnmpError } from '../../protocols/snmp/client.ts';
import type { Pdu } from '../../protocols/snmp/pdus.ts';
import type { Binding } from '../kit/implementation.ts';
import { parseSnmpInfo } from './info.ts';

const advice: Readonly<Record<SnmpError['problem'], string>> = {
  silent: 'Check driver_info.snmp_address and snmp_port, and the community or keys: a wrong one gets no answer either.',
  missing: 'Check driver_info.snmp_driver and snmp_outlet, and that the community or user may write.',
  refused: 'Check the community, or the user and keys, in driver_info, and that they may write.',
};

export function snmpPower({ node, settings, turns, observe, beforeWrite }: Binding): Power {
  async function ask(pick: (pdu: Pdu) => readonly [string, number?], signal: AbortSignal): Promise<number> {
    const { pdu, outlet, ...place } = parseSnmpInfo(node.driver_info);
    const timing = {
      timeoutMs: settings['snmp.udp_transport_timeout'] * 1000,
      retries: settings['snmp.udp_transport_retries'],
    };
    const [oid, value] = pick(pdu);
    const send = async (): Promise<number> => {
      if (value !== undefined) await beforeWrite();
      const started = performance.now();
      let answer: number | undefined;
      try {
        answer = await exchange({ ...place, ...timing }, `${oid}.${outlet}`, value, signal);
        return answer;
      } catch (error) {
        if (!(error instanceof SnmpError)) throw error;
        throw new (error.problem === 'silent' ? TransientError : Error)(`${error.message} ${advice[error.problem]}`);
      } finally {
        if (!signal.aborted) observe('snmp', (performance.now() - started) / 1000, answer !== undefined);
      }
    };
    return turns(`${place.host}:${place.port}`, send, signal);
  }

  const read: Power['read'] = async (signal) => {
    const state = await ask((pdu) => [pdu.state], signal);
    const { on, off } = parseSnmpInfo(node.driver_info).pdu.shows;
    return on.includes(state) ? 'power on' : off.includes(state) ? 'power off' : 'unknown';
  };

  return {
    read,
    async request(target, how, signal) {
      if (how === 'soft') throw unsupported('A PDU cannot ask a machine to shut down. Use "power off".');
      if ((await read(signal)) === target) return;
      // Stay off long enough for the power supply to drain, or the machine would not restart.
      if (target === 'power on') await sleep(settings['snmp.reboot_delay'] * 1000, signal);
      await ask((pdu) => (target === 'power on' ? pdu.on : pdu.off), signal);
    },
  };
}
