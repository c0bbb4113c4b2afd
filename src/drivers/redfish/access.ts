// Connects a node to its system on a Redfish BMC, and adds to each error which driver_info key to check.
import { NotDoneYet, TransientError } from '../../base/retry.ts';
import type { FollowsJobs } from '../../interfaces/firmware.ts';
import { unsupported } from '../../model/errors.ts';
import { isFlaky, RedfishError, type RedfishProblem } from '../../protocols/redfish/errors.ts';
import { readJob } from '../../protocols/redfish/jobs.ts';
import { jobInTheWay } from '../../protocols/redfish/quirks.ts';
import type { Machine } from '../../protocols/redfish/system.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishTarget } from './info.ts';

const checkAddress = 'Check driver_info.redfish_address, and that the BMC is up.';

const jobAdvice = 'A job is in its queue. If nobody needs that job, run the step management.clear_job_queue.';

const advice: Partial<Record<RedfishProblem, string>> = {
  unreachable: checkAddress,
  timeout: checkAddress,
  dropped: checkAddress,
  'not-tls': 'Set driver_info.redfish_address to the TLS port, or begin it with http:// if plain HTTP is meant.',
  certificate:
    "Set driver_info.redfish_verify_ca to the path of its authority's PEM file, or pin it with " +
    'driver_info.redfish_fingerprint. redfish_verify_ca=false turns the check off.',
  'not-redfish': 'Check driver_info.redfish_address.',
  'bad-answer': 'Check driver_info.redfish_address and driver_info.redfish_system_id.',
  'other-origin': 'If that is the same BMC, set driver_info.redfish_address to it.',
  'sign-in': 'Check driver_info.redfish_username and driver_info.redfish_password.',
  'password-change': 'Then set driver_info.redfish_password to the new one.',
  ignored: "Look at the BMC's log.",
  privilege: 'The account in driver_info.redfish_username may lack the privilege, or the BMC a licence.',
  system: 'Set driver_info.redfish_system_id to the path of the right one.',
  medium: "Check that the BMC can reach the medium's address; for the boot CD that is the setting machines.url.",
};

const passing: readonly RedfishProblem[] = ['timeout', 'busy'];

export function withRedfishAdvice(error: unknown): unknown {
  if (!(error instanceof RedfishError)) return error;
  const message = [error.message, error.mentions(jobInTheWay) ? jobAdvice : advice[error.problem]]
    .filter(Boolean)
    .join(' ');
  if (error.problem === 'unsupported') return unsupported(message);
  const isDeclined = ['busy', 'not-ready'].includes(error.problem) && error.status > 0;
  if (isDeclined || error.problem === 'unreachable') return new NotDoneYet(message, { cause: error });
  return new (passing.includes(error.problem) || isFlaky(error) ? TransientError : Error)(message, { cause: error });
}

export type RedfishAccess = <T>(signal: AbortSignal, work: (machine: Machine) => T | Promise<T>) => Promise<T>;

export const followingJobs = (access: RedfishAccess): FollowsJobs => ({
  readJob: (job, signal) => access(signal, (machine) => readJob(machine, job)),
});

export function redfishAccess({ node, settings, redfish, beforeWrite, onWrite }: Binding): RedfishAccess {
  return async (signal, work) => {
    const target = redfishTarget(node, settings);
    try {
      return await redfish.use(node.uuid, target, { signal, beforeWrite, onWrite }, async (machine) => work(machine));
    } catch (error) {
      throw withRedfishAdvice(error);
    }
  };
}
