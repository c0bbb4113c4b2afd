// How to recognise a BMC's habits in its answers, whoever made it. vendors.ts says who has which.
import type { Json, JsonObject } from '../../base/json.ts';
import { isRefusal } from './errors.ts';
import { type Resource, textAt } from './resource.ts';

/** An iDRAC before 9 6.00, or an iDRAC 10 (from the 17th generation), whose versions begin anew at 1. */
export function needsCdImport({ body }: Resource): boolean {
  const number = (key: string): number => Number.parseInt(textAt(body, key) ?? '', 10);
  return number('FirmwareVersion') < 6 || number('Model') >= 17;
}

/** The states of tasks and jobs, with Dell's. Any other, such as `New`, is taken for running. */
export const jobSigns = {
  staged: /^(Pending|Scheduled|ReadyForExecution|RebootPending|PendingActivation)$/,
  /** Matches the message ids of a job that calls itself running while it waits for a restart. */
  awaitsRestart: /ResetRequired|RestartRequired|RebootRequired|AwaitToActivate|AwaitToUpdate/,
  failed: /^(Exception|Killed|Cancelled|Failed|CompletedWithErrors|RebootFailed)$/,
  /** Matches the messages of a job that failed although its state is `Completed`. */
  failedAfterAll: /with errors|\bfailed\b/i,
};

/** Dell's controller modes and drive states, which must be right before a volume can be created. */
export const dellRaid = {
  isHba: (chip: Json): boolean =>
    (textAt(chip, 'Oem', 'Dell', 'DellStorageController', 'ControllerMode') ?? '').endsWith('HBA'),
  raidMode: { Oem: { Dell: { DellStorageController: { ControllerMode: 'RAID' } } } },
  driveState(drive: Json): 'ready' | 'plain' | 'foreign' {
    const status = textAt(drive, 'Oem', 'Dell', 'DellPhysicalDisk', 'RaidStatus');
    return status === 'NonRAID' ? 'plain' : status === 'Foreign' ? 'foreign' : 'ready';
  },
};

/** By these values the machine is on and has not yet found its devices, or has. */
export const selfTestSigns = {
  running:
    /InitializationStarted$|^(PoweringOn|PCIResourceConfigStarted|InPost|InPostDiscoveryStart|Reset|SystemOn_StartingUEFI|SystemRunningInUEFI)$/,
  over: /^(SystemHardwareInitializationComplete|SetupEntered|OS\w+|InPostDiscoveryComplete|FinishedPost|BootingOSOrInUndetectedOS|SystemRunningInSetup)$/,
  /** HPE's `DeviceDiscovery`. `vAux...` is what it finds on standby power. */
  discovering: /^(Busy|Initial|vAuxDeviceDiscoveryComplete)$/,
};

/** Dell refuses a change while another job is running, or waits for a restart. */
export const jobInTheWay = /LC068|RAC0679|SYS011/;

type Reply = { status: number; text: string };

const said = (error: unknown, pattern: RegExp): boolean => isRefusal(error) && error.mentions(pattern);

export const refusals = {
  /** Nothing was done, and a later retry will work. Dell says this between jobs, and HPE during the self-test. */
  notNow: (error: unknown): boolean => said(error, /SYS518|UnableToModifyDuringSystemPOST/),
  /** A 500 that names a cause. One that doesn't may be the web server's own, and pass. */
  withCause: (error: unknown): boolean =>
    isRefusal(error, 500) && error.mentions(/"MessageId"\s*:\s*"(?![\w.]*(GeneralError|InternalError|Unavailable)")/),
  /** The device has no power, or the BMC has not found it yet. */
  notReady: ({ text }: Reply): boolean => /ResourceNotReady|ResourceInStandby|PowerStateOnRequired/.test(text),
  /** A power request too soon after another: Dell's 409, HPE's 400. */
  powerState: (error: unknown): boolean =>
    isRefusal(error, 409) || said(error, /InvalidOperationForSystemState|ActionParameterValueConflict|system state/i),
  /** The `If-Match` header is missing, weak, stale or unwanted. */
  etag: (error: unknown): boolean =>
    isRefusal(error, 412, 428) || (isRefusal(error, 400) && error.mentions(/If-Match|ETag|Precondition/i)),
  /** The slot is still ejecting the previous medium. */
  slotInUse: (error: unknown): boolean =>
    isRefusal(error, 409) ||
    said(error, /ResourceInUse|MaxVirtualMediaConnection|VRM0012|already (inserted|attached|connected)/i),
  /** The BMC does not take `Accept-Encoding: identity`. */
  uncompressed: ({ status, text }: Reply): boolean =>
    status === 406 || (status >= 400 && /Accept-Encoding/i.test(text)),
  /** HPE refuses a password with 400. */
  password: ({ status, text }: Reply): boolean =>
    !/SessionLimit/.test(text) &&
    (status === 401 || status === 403 || (status === 400 && /Unauthorized|Password/i.test(text))),
  passwordChange: ({ text }: Reply): boolean =>
    /\.PasswordChangeRequired"|"PasswordChangeRequired"(?!\s*:\s*false)/.test(text),
  expiredToken: ({ status, text }: Reply): boolean =>
    status === 401 || (status === 403 && /NoValidSession|SessionTerminated/.test(text)),
};

/** InsertMedia parameters that some BMCs require and others refuse. Each is added when an error names it. */
export const mediaParameters: readonly { demanded: RegExp; values(url: string): JsonObject }[] = [
  {
    demanded: /TransferProtocolType/,
    values: (url) => ({ TransferProtocolType: url.split(':', 1)[0]?.toUpperCase() }),
  },
  { demanded: /TransferMethod/, values: () => ({ TransferMethod: 'Stream' }) },
  { demanded: /UserName|Password/, values: () => ({ UserName: 'none', Password: 'none' }) },
  { demanded: /\bInserted\b/, values: () => ({ Inserted: true }) },
  { demanded: /WriteProtected/, values: () => ({ WriteProtected: true }) },
];

/** The reset types that mean each request, best first. None is a toggle, so each can be repeated. */
export const resetTypes = {
  on: ['On', 'ForceOn'],
  off: ['ForceOff', 'Off'],
  shutdown: ['GracefulShutdown'],
  restart: ['ForceRestart'],
  nmi: ['Nmi'],
} as const;

/** The names of the CD among boot targets, best first. */
export const cdTargets = ['Cd', 'UsbCd', 'CD/DVD', 'UefiCd', 'UefiUsbCd'] as const;
