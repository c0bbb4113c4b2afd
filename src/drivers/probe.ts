// A real test of a BMC, stage by stage. It only reads.
import { valueIfKnown } from '../base/reading.ts';
import { messageOf } from '../base/text.ts';
import type { Driver } from '../interfaces/hardware.ts';
import { type Probe, type ProbeCheck, type ProbedSystem, type ProbeStage, probeStages } from '../model/probe.ts';
import { IpmiError } from '../protocols/ipmi/errors.ts';
import type { Trust } from '../protocols/redfish/connect.ts';
import { RedfishError } from '../protocols/redfish/errors.ts';
import { powerOf } from '../protocols/redfish/power.ts';
import { linkAt, textAt } from '../protocols/redfish/resource.ts';
import { type Machine, serialsOf } from '../protocols/redfish/system.ts';
import type { Binding } from './kit/implementation.ts';
import { redfishAccess } from './redfish/access.ts';
import { parseRedfishInfo } from './redfish/info.ts';
import { readMacs } from './redfish/inventory/network.ts';

type Verdict = readonly [ProbeCheck['result'], string];
type Verdicts = Partial<Record<ProbeStage, Verdict>>;

/** Stages after a failed one are reported as skipped, whatever `verdicts` says. */
export function probeOf(verdicts: Verdicts, found: Partial<Probe> = {}): Probe {
  const failed = probeStages.findIndex((stage) => verdicts[stage]?.[0] === 'failed');
  const checks = probeStages.map((name, index): ProbeCheck => {
    const [result, message] = ((failed === -1 || index <= failed) && verdicts[name]) || ['skipped', 'Not tried.'];
    return { name, result, message };
  });
  return { ok: failed === -1, checks, fingerprint: null, system: null, macs: [], ...found };
}

const stages: Partial<Record<RedfishError['problem'] | IpmiError['problem'], ProbeStage>> = {
  'not-tls': 'tls',
  certificate: 'tls',
  cipher: 'sign-in',
  'sign-in': 'sign-in',
  privilege: 'sign-in',
  'password-change': 'sign-in',
  system: 'system',
  'bad-answer': 'system',
};

function failure(verdicts: Verdicts, error: unknown): Probe {
  const cause = error instanceof Error ? error.cause : undefined;
  const stage = ((cause instanceof RedfishError || cause instanceof IpmiError) && stages[cause.problem]) || 'reach';
  const message = messageOf(error);
  const fingerprint = stage === 'tls' ? (/\b[\da-f]{64}\b/.exec(message)?.[0] ?? null) : null;
  return probeOf({ ...verdicts, [stage]: ['failed', message] }, { fingerprint });
}

function described({ vendor, model, serial, path, power_state }: ProbedSystem): Verdict {
  const what = [vendor, model, serial && `(serial ${serial})`, path && `at ${path}`].filter(Boolean).join(' ');
  if (power_state === null) return ['warning', `${what || 'The machine'} has no clear power state.`];
  return ['passed', `${what || 'The machine'} is ${power_state === 'power on' ? 'on' : 'off'}.`];
}

const complete: Verdict = ['passed', 'driver_info is complete.'];

const trusted: Record<Trust['kind'], Verdict> = {
  'public-authorities': ['passed', 'Its certificate is from an authority that this host trusts.'],
  authorities: ['passed', 'Its certificate is from the given authority.'],
  fingerprint: ['passed', 'Its certificate is the pinned one.'],
  anything: ['warning', 'Its certificate is not checked. Pin it with driver_info.redfish_fingerprint.'],
};

function systemOf(machine: Machine): ProbedSystem {
  const { body, path } = machine.system;
  const power = powerOf(machine);
  return {
    path: linkAt(body)?.startsWith('/') ? (linkAt(body) ?? path) : path,
    vendor: textAt(body, 'Manufacturer') ?? null,
    model: textAt(body, 'Model') ?? null,
    serial: serialsOf(machine)[0] ?? null,
    power_state: power ? `power ${power}` : null,
  };
}

export async function probeRedfish(binding: Binding, wantsMacs: boolean, signal: AbortSignal): Promise<Probe> {
  const { origin, trust, account } = parseRedfishInfo(binding.node.driver_info, binding.settings);
  const verdicts: Verdicts = {
    settings: complete,
    reach: ['passed', `${origin} answers.`],
    tls: origin.startsWith('https:') ? trusted[trust.kind] : ['warning', 'It is plain HTTP: nothing is encrypted.'],
    'sign-in': ['passed', account ? `Signed in as "${account.username}".` : 'It asks for no sign-in.'],
  };
  return redfishAccess(binding)(signal, async (machine) => {
    const system = systemOf(machine);
    let macs: string[] = [];
    if (wantsMacs) {
      try {
        const reading = await readMacs(machine);
        macs = valueIfKnown(reading) ?? [];
        const lack = reading.kind === 'unknown' ? reading.reason : 'The BMC lists no NIC.';
        verdicts.macs =
          macs.length > 0
            ? ['passed', macs.join(', ')]
            : ['warning', `${lack} Give a MAC, or inspect the node with the agent.`];
      } catch (error) {
        verdicts.macs = ['warning', `The NICs could not be read. ${messageOf(error)}`];
      }
    }
    return probeOf({ ...verdicts, system: described(system) }, { system, macs });
  }).catch((error: unknown) => failure(verdicts, error));
}

/** For the protocols that have no TLS, and know nothing of the machine's NICs. */
export async function probePower(address: string, { power, management }: Driver, signal: AbortSignal): Promise<Probe> {
  const verdicts: Verdicts = {
    settings: complete,
    reach: ['passed', `${address} answers.`],
    tls: ['skipped', 'This protocol has no TLS.'],
    'sign-in': ['passed', 'The credentials were accepted.'],
    macs: ['skipped', "This protocol does not tell the machine's MACs."],
  };
  try {
    const state = await power.read(signal);
    const vendor = (await management.identify?.(signal))?.vendor ?? null;
    const [serial = null] = (await management.readSerials?.(signal)) ?? [];
    const system = { path: null, vendor, model: null, serial, power_state: state === 'unknown' ? null : state };
    return probeOf({ ...verdicts, system: described(system) }, { system });
  } catch (error) {
    return failure(verdicts, error);
  }
}

export const nothingToProbe = (): Probe =>
  probeOf({ settings: complete, reach: ['skipped', 'This driver has no BMC to ask.'] });
