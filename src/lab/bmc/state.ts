// What one emulated BMC remembers, and where its resources are.
import { wallNow } from '../../base/clock.ts';
import type { JsonObject } from '../../base/json.ts';
import type { BootChoice, BootMode, Hardware, Machine } from '../kit/machine.ts';
import type { BmcReply, BmcRequest } from './exchange.ts';
import type { BmcResource } from './schema.ts';

export const bootDevices = {
  None: 'disk',
  Hdd: 'disk',
  Cd: 'cd',
  Pxe: 'network',
  UefiHttp: 'network',
  BiosSetup: 'setup',
} as const;
/** The targets that the BMC lists. */
export const bootTargets = Object.keys(bootDevices);
export const bootModes = { UEFI: 'uefi', Legacy: 'bios' } as const;
export const bootRepeats = ['Disabled', 'Once', 'Continuous'] as const;
export const indicatorStates = ['Off', 'Lit', 'Blinking'] as const;

export interface BootOverride {
  BootSourceOverrideTarget: keyof typeof bootDevices;
  BootSourceOverrideEnabled: (typeof bootRepeats)[number];
  BootSourceOverrideMode: keyof typeof bootModes;
  HttpBootUri?: string | null;
}

/** Ways to misbehave. They can be changed while the BMC runs. */
export interface BmcFaults {
  /** `hung` accepts requests and never answers, `failing` answers 503, `dead` resets every connection. */
  condition?: 'hung' | 'failing' | 'dead';
  latencyMs?: number;
  lacksConsole?: boolean;
  /** A false identity for the BMC to report. */
  identity?: { uuid?: string; serial?: string };
  /** Stands in front of the BMC: it may change the request or the reply, or answer by itself. */
  intercept?: (request: BmcRequest, pass: (request: BmcRequest) => Promise<BmcReply>) => Promise<BmcReply> | BmcReply;
}

export interface Task {
  path: string;
  state: 'Running' | 'Pending' | 'Completed' | 'Exception';
  message: string;
}

export interface RaidState {
  volumes: { path: string; name: string; type: string; bytes: number; drives: string[] }[];
  /** How many volumes were ever made. */
  made: number;
  /** Whether the machine can show a volume's WWN on a disk that it has. */
  lendsDisks: boolean;
}

export interface BmcState {
  hardware: Hardware;
  machine: Machine;
  faults: BmcFaults;
  boot: BootOverride;
  /** When the firmware last started. */
  startedAt: string | undefined;
  medium: string | null;
  /** Stored only: a simulated machine checks no signatures. */
  secureBoot: boolean;
  assetTag: string;
  /** How many non-maskable interrupts were asked for. */
  interrupts: number;
  /** How often the BMC itself was restarted. */
  restarts: number;
  indicator: (typeof indicatorStates)[number];
  /** Whether the target `Cd` means the machine's own drive, which is empty. */
  bootsOwnDrive: boolean;
  bios: { changed: JsonObject; pending: JsonObject };
  firmware: { bios: string; bmc: string; nic: string };
  /** Null without a RAID controller. */
  raid: RaidState | null;
  tasks: Task[];
  subscriptions: BmcResource[];
  /** What the firmware does at its next start. */
  atStart: (() => void)[];
}

export function initialState(hardware: Hardware, machine: Machine, mode: BootMode): BmcState {
  const boot: BootOverride = {
    BootSourceOverrideTarget: 'None',
    BootSourceOverrideEnabled: 'Disabled',
    BootSourceOverrideMode: mode === 'uefi' ? 'UEFI' : 'Legacy',
  };
  return {
    hardware,
    machine,
    faults: {},
    boot,
    startedAt: undefined,
    medium: null,
    secureBoot: false,
    assetTag: '',
    interrupts: 0,
    restarts: 0,
    indicator: 'Off',
    bootsOwnDrive: false,
    bios: { changed: {}, pending: {} },
    firmware: { bios: '1.0', bmc: '1.0', nic: '1.0' },
    raid: null,
    tasks: [],
    subscriptions: [],
    atStart: [],
  };
}

export function noteStart(state: BmcState): void {
  state.startedAt = new Date(wallNow()).toISOString();
}

export function applyStaged(state: BmcState): void {
  for (const work of state.atStart.splice(0)) work();
}

/** What the firmware should boot as it starts. This uses up a one-time override. */
export function takeBootChoice(state: BmcState): BootChoice {
  noteStart(state);
  applyStaged(state);
  const { BootSourceOverrideTarget: target, BootSourceOverrideEnabled: repeat, BootSourceOverrideMode } = state.boot;
  // Firmware treats an image that it has downloaded as a CD.
  const downloaded = target === 'UefiHttp' && repeat !== 'Disabled' && state.boot.HttpBootUri;
  if (repeat === 'Once')
    state.boot = { ...state.boot, BootSourceOverrideTarget: 'None', BootSourceOverrideEnabled: 'Disabled' };
  const firmware = {
    mode: bootModes[BootSourceOverrideMode],
    ...(state.secureBoot && { secureBoot: true }),
    ...(state.assetTag && { assetTag: state.assetTag }),
  };
  if (downloaded) return { device: 'cd', ...firmware, medium: downloaded };
  return {
    device: repeat === 'Disabled' ? 'disk' : bootDevices[target],
    ...firmware,
    medium: state.bootsOwnDrive ? null : state.medium,
  };
}

const root = '/redfish/v1';
const system = `${root}/Systems/1`;
const manager = `${root}/Managers/1`;
const cd = `${manager}/VirtualMedia/Cd`;

export const paths = {
  root,
  system,
  manager,
  cd,
  chassis: `${root}/Chassis/1`,
  sessionService: `${root}/SessionService`,
  sessions: `${root}/SessionService/Sessions`,
  secureBoot: `${system}/SecureBoot`,
  bios: `${system}/Bios`,
  biosPending: `${system}/Bios/Settings`,
  resetBios: `${system}/Bios/Actions/Bios.ResetBios`,
  registries: `${root}/Registries`,
  raid: `${system}/Storage/RAID`,
  volumes: `${system}/Storage/RAID/Volumes`,
  adapters: `${root}/Chassis/1/NetworkAdapters`,
  updateService: `${root}/UpdateService`,
  simpleUpdate: `${root}/UpdateService/Actions/UpdateService.SimpleUpdate`,
  pushForm: `${root}/UpdateService/Form`,
  pushPlain: `${root}/UpdateService/Upload`,
  taskService: `${root}/TaskService`,
  tasks: `${root}/TaskService/Tasks`,
  eventService: `${root}/EventService`,
  subscriptions: `${root}/EventService/Subscriptions`,
  reset: `${system}/Actions/ComputerSystem.Reset`,
  resetManager: `${manager}/Actions/Manager.Reset`,
  addDisk: `${system}/Actions/Oem/Lab.AddDisk`,
  removeDisk: `${system}/Actions/Oem/Lab.RemoveDisk`,
  insertMedia: `${cd}/Actions/VirtualMedia.InsertMedia`,
  ejectMedia: `${cd}/Actions/VirtualMedia.EjectMedia`,
} as const;
