// Asks BMCs for what the file left out (the system and its MACs), and checks its MACs and serial numbers.
// A failing BMC delays no other row.

import { setMaxListeners } from 'node:events';
import { withDeadline } from '../base/clock.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { createLimiter } from '../base/limiter.ts';
import { infoPrefix } from '../model/bmc-address.ts';
import { exposure, sentIn } from '../model/bmc-secrets.ts';
import { type EnrollmentRequest, enrollmentLimits, type Remark } from '../model/enrollment.ts';
import { mismatchQuestion, realSerial } from '../model/machine-identity.ts';
import { failureOf, type Probe } from '../model/probe.ts';
import type { App } from '../services/app.ts';
import { probeNode } from '../services/probe.ts';
import type { RowDraft } from './draft.ts';
import { addressFields, placeOf } from './match.ts';
import { wantedFields } from './wanted.ts';
import type { Written } from './write.ts';

const atOnce = 32;
const seconds = 120;

function addInfo({ fields }: RowDraft, info: JsonObject): void {
  fields.driver_info = { ...(isObject(fields.driver_info) && fields.driver_info), ...info };
}

function isDue({ node, macs, report, draft }: Written): boolean {
  const state = node.provision_state;
  const isIdle = state === 'enroll' || state === 'manageable' || state === 'available';
  if (isIdle && draft.serials.length > 0 && node.driver === 'ipmi') return true;
  if (infoPrefix(node.driver) !== 'redfish') return false;
  if (isIdle && draft.serials.length > 0) return true;
  if (state === 'enroll' || (state === 'manageable' && macs.length === 0)) return true;
  const isRewired = report.new_macs.length > 0 || report.changes.some((name) => /_(address|system_id)$/.test(name));
  return (
    (state === 'manageable' || state === 'available') && macs.length > 0 && (isRewired || node.machine_doubt !== null)
  );
}

/** Adds what it finds to the drafts, and returns warnings. */
export async function completeFromBmcs(
  app: App,
  rows: readonly Written[],
  request: EnrollmentRequest,
): Promise<Remark[]> {
  const warnings: Remark[] = [];
  const listed = new Set(rows.flatMap(({ macs }) => macs));
  const warn = ({ draft }: Written, message: string, fields = addressFields): void =>
    void warnings.push({ ...placeOf(draft, ...fields), message });

  function doubt(row: Written, question: string, fields?: string[]): void {
    row.draft.doubt = question;
    warn(
      row,
      `${question} It is not erased until you answer: correct the row, or run wrought vouch ${row.node.name ?? 'NODE'}`,
      fields,
    );
  }

  async function ask(row: Written, signal: AbortSignal): Promise<Probe> {
    const { node, draft } = row;
    const probe = await probeNode(app, node, { signal });
    const { redfish_fingerprint: pinned, redfish_verify_ca: authority } = node.driver_info;
    if (!request.pin_certificates || !probe.fingerprint || pinned || authority) return probe;
    const pin = { redfish_fingerprint: probe.fingerprint };
    // Don't pin if the row lacks the password: whoever answers at that address now would get the stored one.
    const sent = sentIn(wantedFields(draft, node).driver_info as JsonObject);
    if (exposure(node, { ...node.driver_info, ...pin }, sent, app.settings)) return probe;
    addInfo(draft, pin);
    return probeNode(app, { ...node, driver_info: { ...node.driver_info, ...pin } }, { signal });
  }

  async function adopt(row: Written, probe: Probe): Promise<void> {
    const { node, draft, macs } = row;
    const failure = failureOf(probe);
    // Verifying will report the same failure on the node, so warn only if it won't run.
    if (failure) return request.dry_run || node.provision_state !== 'enroll' ? warn(row, failure) : undefined;
    const { redfish_system_id: id, redfish_address: address } = node.driver_info;
    const isNamed = id || /\/systems\//i.test(JSON.stringify(address));
    if (!isNamed && node.provision_state === 'enroll' && probe.system?.path)
      addInfo(draft, { redfish_system_id: probe.system.path });
    const serials = draft.serials.length > 0 ? draft.serials : (node.disk_record?.serials_unchecked ?? []);
    const serial = probe.system?.serial ?? '';
    if (serials.length > 0 && !realSerial(serial))
      warn(row, 'Its BMC tells no serial number, so this one was not checked.', ['serial']);
    const question = mismatchQuestion({ macs, serials }, { macs: probe.macs, serials: [serial] });
    const isOfSerial = mismatchQuestion({ macs: [], serials }, { macs: [], serials: [serial] });
    // The MACs of a machine in doubt must not become the node's ports.
    if (question) return doubt(row, question, [isOfSerial ? 'serial' : 'mac']);
    draft.doubt = question;
    if (macs.length > 0 || node.driver === 'ipmi' || node.provision_state === 'available') return;
    if (probe.macs.length === 0) return warn(row, probe.checks.at(-1)?.message ?? '');
    for (const mac of probe.macs.slice(0, enrollmentLimits.macsPerNode)) {
      const isTaken = listed.has(mac) || (await app.store.ports.count({ address: mac })) > 0;
      listed.add(mac);
      if (isTaken) doubt(row, `Its BMC names the MAC ${mac}, which another node has. Are they one machine?`);
      else draft.ports.push({ address: mac, fields: {}, place: placeOf(draft, ...addressFields) });
    }
  }

  const due = rows.filter(isDue);
  const turns = createLimiter(atOnce);
  const late = (): Error => new Error(`The ${seconds} s for asking BMCs ran out.`);
  const probes = await withDeadline(seconds * 1000, undefined, late, (signal) => {
    setMaxListeners(0, signal);
    const unlessLate = (error: unknown): undefined | Promise<never> =>
      signal.aborted ? undefined : Promise.reject(error);
    return Promise.all(due.map((row) => turns.run(() => ask(row, signal), signal).catch(unlessLate)));
  });
  for (const [index, row] of due.entries()) {
    const probe = probes[index];
    if (probe) await adopt(row, probe);
    else warn(row, `${late().message} Run the command again to find its MACs.`);
  }
  return warnings;
}
