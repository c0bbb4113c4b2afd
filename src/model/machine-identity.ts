// Whether the machine that booted the agent is the one that the BMC controls.

const fillerWords =
  /^(none|null|n\/?a|unknown|empty|invalid|default.*|not (specified|available|applicable|present|settable)|to be filled.*|(system|chassis) (serial|sku).*|sku|serial( ?number)?|o\.?e\.?m\.?|0?123456789?0?)$/;

// A UUID that many boards leave the factory with.
const factoryUuid = '03000200040005000006000700080009';

export function realSerial(text: string | null): string | null {
  const serial = text?.trim().toLowerCase() ?? '';
  return /^(.)\1*$/.test(serial) || serial === '' || fillerWords.test(serial) ? null : serial;
}

/** Firmware disagrees on the byte order of a UUID's first three fields, so both readings count. */
function uuidReadings(text: string | null): string[] {
  const hex = text?.toLowerCase().replace(/[^0-9a-f]/g, '') ?? '';
  if (hex.length !== 32 || /^(.)\1*$/.test(hex)) return [];
  const swap = (from: number, to: number): string => (hex.slice(from, to).match(/../g) ?? []).reverse().join('');
  const readings = [hex, swap(0, 8) + swap(8, 12) + swap(12, 16) + hex.slice(16)];
  return readings.includes(factoryUuid) ? [] : readings;
}

/** What differs, in words; null if nothing does. Missing and placeholder values are ignored. */
export function contradiction(
  bmc: { uuid: string | null; serials: string[] },
  agent: { uuid: string | null; serial: string | null },
): string | null {
  const [agentUuid] = uuidReadings(agent.uuid);
  const bmcUuids = uuidReadings(bmc.uuid);
  if (agentUuid && bmcUuids.length > 0 && !bmcUuids.includes(agentUuid)) {
    return `its system UUID is ${agent.uuid}, but the BMC's is ${bmc.uuid}`;
  }
  const agentSerial = realSerial(agent.serial);
  const bmcSerials = bmc.serials.filter(realSerial);
  if (agentSerial && bmcSerials.length > 0 && !bmcSerials.map(realSerial).includes(agentSerial)) {
    return `its serial number is ${agent.serial}, but the BMC's is ${bmcSerials.join(' or ')}`;
  }
  return null;
}

export interface MachineMarks {
  macs: readonly string[];
  serials: readonly string[];
}

/** The question to ask if the BMC contradicts a sheet; null if it agrees, and undefined if nothing can be compared. */
export function mismatchQuestion(ofSheet: MachineMarks, ofBmc: MachineMarks): string | null | undefined {
  const [given, told] = [ofSheet.serials.filter(realSerial), ofBmc.serials.filter(realSerial)];
  const hasSerials = given.length > 0 && told.length > 0;
  const hasMacs = ofSheet.macs.length > 0 && ofBmc.macs.length > 0;
  if (hasSerials && !given.some((serial) => told.map(realSerial).includes(realSerial(serial))))
    return `Its BMC has the serial number ${told[0]}, but the file said ${given.join(' or ')}. Is this the right machine?`;
  if (hasMacs && !ofSheet.macs.some((mac) => ofBmc.macs.includes(mac)))
    return `Its BMC knows none of the node's MACs, only ${ofBmc.macs.join(', ')}. Is this the right machine?`;
  return hasSerials || hasMacs ? null : undefined;
}
