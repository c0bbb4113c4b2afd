// Connects a node to its BMC over IPMI, and adds to each error which driver_info key to check.
import { TransientError } from '../../base/retry.ts';
import { unsupported } from '../../model/errors.ts';
import type { Ask } from '../../protocols/ipmi/facts.ts';
import {
  IpmiError,
  type IpmiProblem,
  nameOf,
  runIpmitool,
  type Send,
  sendingRaw,
} from '../../protocols/ipmi/ipmitool.ts';
import type { Binding } from '../kit/implementation.ts';
import { parseIpmiInfo } from './info.ts';

const advice: Partial<Record<IpmiProblem, string>> = {
  unreachable: 'Check driver_info.ipmi_address and ipmi_port, and that IPMI over LAN is turned on.',
  'sign-in': 'Check driver_info.ipmi_username and driver_info.ipmi_password.',
  privilege: 'Set driver_info.ipmi_priv_level to a level that the account has, OPERATOR at least.',
  cipher: 'Set driver_info.ipmi_cipher_suite to one that it has; 3 and 17 are the usual ones.',
};

export function withIpmiAdvice(error: unknown): unknown {
  if (!(error instanceof IpmiError)) return error;
  const message = [error.message, advice[error.problem]].filter(Boolean).join(' ');
  if (error.problem === 'unsupported') return unsupported(message);
  return new (['unreachable', 'busy'].includes(error.problem) ? TransientError : Error)(message, { cause: error });
}

export function ipmiAccess({ node, settings, turns, observe, beforeWrite }: Binding) {
  return async <T>(signal: AbortSignal, work: (read: Send, write: Send, ask: Ask) => Promise<T>): Promise<T> => {
    const endpoint = parseIpmiInfo(node.driver_info);
    const timed: Ask = async (words) => {
      const started = performance.now();
      let output: string | undefined;
      try {
        output = await runIpmitool(endpoint, words, settings['ipmi.command_retry_timeout'] * 1000, signal);
        return output;
      } finally {
        if (!signal.aborted) observe('ipmi', (performance.now() - started) / 1000, output !== undefined);
      }
    };
    const ask: Ask = (words) => turns(nameOf(endpoint), () => timed(words), signal);
    const order: Ask = (words) => turns(nameOf(endpoint), () => beforeWrite().then(() => timed(words)), signal);
    return work(sendingRaw(ask), sendingRaw(order), ask).catch((error: unknown) =>
      Promise.reject(withIpmiAdvice(error)),
    );
  };
}
