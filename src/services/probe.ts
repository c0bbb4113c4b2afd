import { withDeadline } from '../base/clock.ts';
import { longestAnswerSeconds } from '../model/bmc-time.ts';
import type { Node } from '../model/node.ts';
import type { Probe } from '../model/probe.ts';
import { publicText } from '../store/history.ts';
import type { App } from './app.ts';

export interface ProbeOptions {
  signal?: AbortSignal;
  /** False skips the NICs, which on a slow BMC take most of the time. */
  macs?: boolean;
}

/** Tests the BMC of a node, stored or not. A bad BMC is a result, not an error. The caller checks the rights. */
export async function probeNode(app: App, node: Node, { signal, macs = true }: ProbeOptions = {}): Promise<Probe> {
  const patienceSeconds = longestAnswerSeconds(app.settings);
  const late = (): Error => new Error(`The BMC did not answer within ${patienceSeconds} s. Check its address.`);
  const probe = await withDeadline(patienceSeconds * 1000, signal, late, (limited) =>
    app.drivers.probe(node, macs, limited),
  );
  return { ...probe, checks: probe.checks.map((check) => ({ ...check, message: publicText(node, check.message) })) };
}
