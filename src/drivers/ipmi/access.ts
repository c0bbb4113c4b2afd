// Connects a node to its BMC over IPMI, and adds to each error which driver_info key to check.
import type { Json } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import { unsupported } from '../../model/errors.ts';
import type { Controller } from '../../protocols/ipmi/commands.ts';
import { IpmiError, type IpmiProblem, isRefusal, nameOf } from '../../protocols/ipmi/errors.ts';
import type { Ask } from '../../protocols/ipmi/facts.ts';
import { runIpmitool, sendingRaw } from '../../protocols/ipmi/ipmitool.ts';
import type { Binding } from '../kit/implementation.ts';
import { parseIpmiInfo } from './info.ts';

const advice: Partial<Record<IpmiProblem, string>> = {
  'no-address': 'Check driver_info.ipmi_address.',
  silent: 'Check driver_info.ipmi_address and ipmi_port, and that IPMI over LAN is turned on.',
  'sign-in': 'Check driver_info.ipmi_username and driver_info.ipmi_password.',
  privilege: 'Set driver_info.ipmi_priv_level to a level that the account has, OPERATOR at least.',
  version: 'Set driver_info.ipmi_protocol_version to the other of 2.0 and 1.5.',
  cipher: 'Set driver_info.ipmi_cipher_suite to one that it has; 3 and 17 are the usual ones.',
};

export function withIpmiAdvice(error: unknown): unknown {
  if (!(error instanceof IpmiError)) return error;
  const message = [error.message, advice[error.problem]].filter(Boolean).join(' ');
  if (error.problem === 'unsupported') return unsupported(message);
  return new (['no-address', 'silent', 'busy'].includes(error.problem) ? TransientError : Error)(message, {
    cause: error,
  });
}

/** Bytes become numbers. Lines such as `Board Serial : X` become entries, whose keys tell what a recording must replace. */
function answerIn(output: string): Json {
  const entries = [...output.matchAll(/^ *(\S[^:\n]*?) *: (.*)$/gm)].map(([, key = '', value]) => ({ [key]: value }));
  return /^[\s\da-f]*$/.test(output) ? (output.match(/\w\w/g) ?? []).map((byte) => Number.parseInt(byte, 16)) : entries;
}

export function ipmiAccess({ node, settings, turns, observe, beforeWrite, onWrite, onExchange }: Binding) {
  return async <T>(signal: AbortSignal, work: (bmc: Controller, ask: Ask) => Promise<T>): Promise<T> => {
    const endpoint = parseIpmiInfo(node.driver_info);
    const timeoutMs = settings['ipmi.command_retry_timeout'] * 1000;
    async function timed<R>(attempt: () => Promise<R>): Promise<R> {
      const started = performance.now();
      let result: R | undefined;
      try {
        result = await attempt();
        return result;
      } finally {
        if (!signal.aborted) observe('ipmi', (performance.now() - started) / 1000, result !== undefined);
      }
    }
    const calling = (method: string, before: () => Promise<void>) => (words: readonly string[], once?: boolean) =>
      runIpmitool(endpoint, {
        words,
        once,
        timeoutMs,
        signal,
        around: (attempt) => turns(nameOf(endpoint), () => before().then(() => timed(attempt)), signal),
      }).then(
        (output) => {
          onExchange?.({ method, path: words.join(' '), status: 200, answer: answerIn(output) });
          return output;
        },
        (error: unknown) => {
          if (error instanceof IpmiError)
            onExchange?.({
              method,
              path: words.join(' '),
              status: 500,
              answer: { problem: error.problem, message: error.message },
            });
          throw error;
        },
      );
    const ask = calling('IPMI read', async () => {});
    const rules = { signal, isRefusal, report: onWrite };
    return work({ read: sendingRaw(ask), write: sendingRaw(calling('IPMI write', beforeWrite)), rules }, ask).catch(
      (error: unknown) => Promise.reject(withIpmiAdvice(error)),
    );
  };
}
