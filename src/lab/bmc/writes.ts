// The requests that change a machine.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { addDisk, largestDisk, removeDisk, smallestDisk } from '../kit/hardware.ts';
import { patchBios, resetBios } from './bios.ts';
import { subscribe, unsubscribe } from './events.ts';
import { type BmcReply, type BmcRequest, noContent, problem } from './exchange.ts';
import { pushUpdate, simpleUpdate } from './firmware.ts';
import { resets } from './power.ts';
import { createVolume, deleteVolume } from './raid.ts';
import { type BmcState, bootDevices, bootModes, bootRepeats, indicatorStates, paths } from './state.ts';

type Write = (state: BmcState, body: JsonObject, request: BmcRequest) => BmcReply | Promise<BmcReply>;

/** By method and path; `*` is any member of a collection. */
export const writes: ReadonlyMap<string, Write> = new Map<string, Write>([
  [`PATCH ${paths.system}`, patchSystem],
  [`PATCH ${paths.secureBoot}`, patchSecureBoot],
  [`POST ${paths.reset}`, reset],
  [`POST ${paths.resetManager}`, resetManager],
  [`POST ${paths.insertMedia}`, insertMedia],
  [`POST ${paths.ejectMedia}`, ejectMedia],
  [`POST ${paths.addDisk}`, plugDisk],
  [`POST ${paths.removeDisk}`, unplugDisk],
  [`PATCH ${paths.biosPending}`, patchBios],
  [`POST ${paths.resetBios}`, resetBios],
  [`POST ${paths.simpleUpdate}`, simpleUpdate],
  [`POST ${paths.pushForm}`, pushUpdate],
  [`POST ${paths.pushPlain}`, pushUpdate],
  [`POST ${paths.volumes}`, createVolume],
  [`DELETE ${paths.volumes}/*`, deleteVolume],
  [`POST ${paths.subscriptions}`, subscribe],
  [`DELETE ${paths.subscriptions}/*`, unsubscribe],
]);

const writable: ReadonlyMap<string, readonly Json[]> = new Map<string, readonly Json[]>([
  ['IndicatorLED', indicatorStates],
  ['Boot/BootSourceOverrideTarget', Object.keys(bootDevices)],
  ['Boot/BootSourceOverrideEnabled', bootRepeats],
  ['Boot/BootSourceOverrideMode', Object.keys(bootModes)],
]);

function patchSystem(state: BmcState, body: JsonObject): BmcReply {
  const changes = Object.entries(body).flatMap(([name, value]) =>
    isObject(value)
      ? Object.entries(value).map(([inner, each]) => ({ name: `${name}/${inner}`, value: each }))
      : [{ name, value }],
  );
  for (const { name, value } of changes) {
    if (name === 'Boot/HttpBootUri' && (value === null || typeof value === 'string')) continue;
    if (name === 'AssetTag' && typeof value === 'string' && /^[ -~]{0,63}$/.test(value)) continue;
    const choices = writable.get(name);
    if (!choices) return problem(400, 'PropertyNotWritable', `The property ${name} cannot be written.`);
    if (!choices.includes(value ?? null))
      return problem(400, 'PropertyValueNotInList', `The property ${name} must be one of ${JSON.stringify(choices)}.`);
  }
  Object.assign(state.boot, body.Boot);
  if (typeof body.AssetTag === 'string') state.assetTag = body.AssetTag;
  state.indicator = indicatorStates.find((each) => each === body.IndicatorLED) ?? state.indicator;
  return noContent;
}

function patchSecureBoot(state: BmcState, { SecureBootEnable }: JsonObject): BmcReply {
  if (typeof SecureBootEnable !== 'boolean')
    return problem(400, 'PropertyValueTypeError', 'SecureBootEnable must be true or false.');
  state.secureBoot = SecureBootEnable;
  return noContent;
}

async function reset(state: BmcState, { ResetType }: JsonObject): Promise<BmcReply> {
  const act = Object.entries(resets).find(([name]) => name === ResetType)?.[1];
  if (!act)
    return problem(400, 'ActionParameterNotSupported', `ResetType must be one of ${Object.keys(resets).join(', ')}.`);
  await act(state);
  return noContent;
}

function resetManager(state: BmcState): BmcReply {
  state.restarts++;
  return noContent;
}

function insertMedia(state: BmcState, { Image }: JsonObject): BmcReply {
  if (typeof Image !== 'string' || !/^https?:\/\//.test(Image) || !URL.canParse(Image))
    return problem(400, 'ActionParameterValueFormatError', 'Image must be an http or https URL.');
  if (state.medium !== null) return problem(409, 'ResourceInUse', 'The drive holds a medium. Eject it first.');
  state.medium = Image;
  return noContent;
}

function ejectMedia(state: BmcState): BmcReply {
  state.medium = null;
  return noContent;
}

async function plugDisk({ hardware, machine }: BmcState, { CapacityBytes: bytes }: JsonObject): Promise<BmcReply> {
  if (typeof bytes !== 'number' || bytes % 512 !== 0 || bytes < smallestDisk || bytes > largestDisk) {
    const message = `CapacityBytes must be a multiple of 512 from ${smallestDisk} to ${largestDisk}.`;
    return problem(400, 'ActionParameterValueFormatError', message);
  }
  await machine.plugDisk(addDisk(hardware, bytes));
  return noContent;
}

function unplugDisk({ hardware }: BmcState, { SerialNumber }: JsonObject): BmcReply {
  const disk = hardware.disks.find(({ serial }) => serial === SerialNumber);
  if (!disk) {
    const serials = hardware.disks.map(({ serial }) => serial).join(', ');
    return problem(400, 'ActionParameterValueNotInList', `SerialNumber must be one of: ${serials}.`);
  }
  removeDisk(hardware, disk);
  return noContent;
}
