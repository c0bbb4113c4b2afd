// iDRAC's quirks: its own way to boot the virtual CD, and its jobs for BIOS settings and RAID.
import { isObject, type JsonObject } from '../../../base/json.ts';
import { type BmcRequest, hangUp, noContent, problem } from '../exchange.ts';
import { createVolume, deleteVolume, raidDrivePaths } from '../raid.ts';
import { link } from '../schema.ts';
import { type BmcState, paths } from '../state.ts';
import { beginTask, deferToStart } from '../tasks.ts';
import { type BmcHandler, bootChange, type Quirk, showing } from './quirk.ts';

const adding = (pass: BmcHandler, path: string, more: JsonObject): BmcHandler =>
  showing(pass, path, (body) => ({ ...body, ...more }));
const found = (body: JsonObject) => ({ status: 200, body });

const importPath = `${paths.manager}/Actions/Oem/ImportSystemConfiguration`;

function chooseVirtualCd(state: BmcState): void {
  state.bootsOwnDrive = false;
  state.boot = { ...state.boot, BootSourceOverrideTarget: 'Cd', BootSourceOverrideEnabled: 'Once' };
}

/** Adds to the links that a resource has under `Oem.Dell`. */
const linking = (pass: BmcHandler, path: string, more: JsonObject): BmcHandler =>
  showing(pass, path, (body) => {
    const links = isObject(body.Links) ? body.Links : {};
    const own = isObject(links.Oem) && isObject(links.Oem.Dell) ? links.Oem.Dell : {};
    return { ...body, Links: { ...links, Oem: { Dell: { ...own, ...more } } } };
  });

/** `Cd` is the machine's own drive, which is empty. Only an imported profile reaches the virtual one. */
function cdByImport(Model: string, FirmwareVersion: string): Quirk {
  return (pass, state) => {
    const Actions = { Oem: { '#OemManager.ImportSystemConfiguration': { target: importPath } } };
    const manager = showing(pass, paths.manager, (body) => ({
      ...body,
      Model,
      FirmwareVersion,
      Actions: { ...(isObject(body.Actions) && body.Actions), ...Actions },
    }));
    const shown = adding(manager, paths.system, { Manufacturer: 'Dell Inc.' });
    return async (request) => {
      if (request.path === `${importPath}/Job`) return found({ TaskState: 'Completed' });
      if (request.path !== importPath) {
        if (bootChange(request)?.BootSourceOverrideTarget === 'Cd') state.bootsOwnDrive = true;
        return shown(request);
      }
      if (!/FQDD="1".*#BootOnce">Enabled<.*#FirstBootDevice">VCD-DVD</.test(request.body?.ImportBuffer as string))
        return problem(400, 'GeneralError', 'The profile is not understood.');
      chooseVirtualCd(state);
      return { status: 202, headers: { Location: `${importPath}/Job` } };
    };
  };
}

const changesBios = ({ method, path }: BmcRequest): boolean => method === 'PATCH' && path === paths.biosPending;
const changesVolumes = ({ method, path }: BmcRequest): boolean => method !== 'GET' && path.startsWith(paths.volumes);

const raidService = `${paths.system}/Oem/DellRaidService`;
const chip = `${paths.raid}/Controllers/1`;

const jobs = `${paths.manager}/Oem/Dell/Jobs`;
const jobService = `${paths.manager}/Oem/Dell/DellJobService`;
const attributes = `${paths.manager}/Oem/Dell/DellAttributes/1`;

export const dellQuirks = {
  // Every change that waits for a start is a job. While there is one, an import and a BIOS change are refused.
  'job-queue': (pass, state) => {
    const shown = linking(pass, paths.manager, { Jobs: link(jobs), DellJobService: link(jobService) });
    const clear = `${jobService}/Actions/DellJobService.DeleteJobQueue`;
    return async (request) => {
      const { path } = request;
      const queue = state.atStart.map((_, index) => link(`${jobs}/JID_${index}`));
      if (path === jobs) return found({ Members: queue });
      if (path.startsWith(jobs)) return found({ JobState: 'Scheduled' });
      if (path === jobService) return found({ Actions: { '#DellJobService.DeleteJobQueue': { target: clear } } });
      if (path === clear && request.body?.JobID === 'JID_CLEARALL') {
        [state.atStart, state.bios.pending] = [[], {}];
        state.tasks = state.tasks.filter((task) => task.state !== 'Pending');
        return noContent;
      }
      if (queue.length > 0 && path === importPath) return problem(400, 'LC068', 'A configuration job is pending.');
      if (queue.length > 0 && changesBios(request))
        return problem(400, 'SYS011', 'Pending values are already committed.');
      return shown(request);
    };
  },
  'cd-by-attribute': (pass, state) => {
    const shown = linking(pass, paths.manager, { DellAttributes: [link(attributes)] });
    return async (request) => {
      if (request.path !== attributes) return shown(request);
      if (JSON.stringify(request.body ?? {}).includes('"ServerBoot.1.FirstBootDevice":"VCD-DVD"'))
        chooseVirtualCd(state);
      const isChosen = !state.bootsOwnDrive && state.boot.BootSourceOverrideTarget === 'Cd';
      return found({ Attributes: { 'ServerBoot.1.FirstBootDevice': isChosen ? 'VCD-DVD' : 'Normal' } });
    };
  },
  'service-tag': (pass, { hardware }) =>
    adding(pass, paths.system, {
      Manufacturer: 'Dell Inc.',
      SKU: hardware.serial,
      SerialNumber: `CN${hardware.serial}0`,
    }),
  'idrac9-cd': cdByImport('14G Monolithic', '5.10.50.00'),
  'idrac10-cd': cdByImport('17G Monolithic', '1.20.25.00'),

  // The connection is lost, and the change is made all the same.
  'bios-answer-lost': (pass) => async (request) => {
    const reply = await pass(request);
    return changesBios(request) && reply.status < 300 ? hangUp : reply;
  },
  'bios-apply-time': (pass, state) => {
    const settings = { SettingsObject: link(paths.biosPending), SupportedApplyTimes: ['OnReset'] };
    const shown = adding(pass, paths.bios, { '@Redfish.Settings': settings });
    return async (request) => {
      if (!changesBios(request)) return shown(request);
      if (Object.keys(state.bios.pending).length > 0) return problem(400, 'GeneralError', 'A job is scheduled.');
      const time = request.body?.['@Redfish.SettingsApplyTime'];
      if (!isObject(time) || time.ApplyTime !== 'OnReset') return noContent;
      const reply = await pass(request);
      if (reply.status !== noContent.status) return reply;
      const { task, accepted } = beginTask(state);
      deferToStart(state, task, () => {});
      return accepted;
    };
  },

  // The controller is an HBA, its first drive is foreign, and the others are not for RAID.
  'raid-unprepared': (pass, state) => {
    let mode = 'EnhancedHBA';
    const drives = new Map(raidDrivePaths.map((path, bay) => [path, bay === 0 ? 'Foreign' : 'NonRAID']));
    const withService = linking(pass, paths.system, { DellRaidService: link(raidService) });
    const shown = adding(withService, paths.raid, { Controllers: link(`${paths.raid}/Controllers`) });
    const action = (name: string) => ({ [`#DellRaidService.${name}`]: { target: `${raidService}/${name}` } });
    const ready = (fits: (path: string, status: string) => boolean) => {
      for (const [path, status] of drives) if (fits(path, status)) drives.set(path, 'Ready');
      return noContent;
    };
    const own: Readonly<Record<string, (sent: string) => Awaited<ReturnType<BmcHandler>>>> = {
      [raidService]: () => found({ Actions: { ...action('ConvertToRAID'), ...action('ClearForeignConfig') } }),
      [`${raidService}/ClearForeignConfig`]: () => ready((_path, status) => status === 'Foreign'),
      [`${raidService}/ConvertToRAID`]: (sent) =>
        ready((path, status) => status === 'NonRAID' && sent.includes(`"${path.split('/').at(-1)}"`)),
      [`${paths.raid}/Controllers`]: () => found({ Members: [link(chip)] }),
      [chip]: () =>
        found({
          Oem: { Dell: { DellStorageController: { ControllerMode: mode } } },
          '@Redfish.Settings': { SettingsObject: link(`${chip}/Settings`), SupportedApplyTimes: ['OnReset'] },
        }),
      [`${chip}/Settings`]: (sent) => {
        if (!/"ControllerMode":"RAID".*OnReset/.test(sent)) return found({});
        const { task, accepted } = beginTask(state);
        deferToStart(state, task, () => void (mode = 'RAID'));
        return accepted;
      },
    };
    return async (request) => {
      const { path } = request;
      const sent = JSON.stringify(request.body ?? {});
      const unready = [...drives].some(([drive, status]) => sent.includes(drive) && status !== 'Ready');
      if (changesVolumes(request) && request.method === 'POST' && (mode !== 'RAID' || unready))
        return problem(400, 'GeneralError', 'The controller or a drive is not in RAID mode.');
      const Oem = { Dell: { DellPhysicalDisk: { RaidStatus: drives.get(path) } } };
      if (drives.has(path)) return adding(pass, path, { Oem })(request);
      return (Object.hasOwn(own, path) && own[path]?.(sent)) || shown(request);
    };
  },
  // One job at a time, each in a restart. A deletion takes no apply time.
  'raid-on-reset': (pass, state) => {
    const support = { '@Redfish.OperationApplyTimeSupport': { SupportedValues: ['OnReset'] } };
    const shown = adding(pass, paths.volumes, support);
    return async (request) => {
      if (!changesVolumes(request)) return shown(request);
      if (state.atStart.length > 0) return problem(400, 'GeneralError', 'A job is scheduled for this controller.');
      const { method, body = {} } = request;
      if (body['@Redfish.OperationApplyTime'] !== (method === 'POST' ? 'OnReset' : undefined))
        return problem(400, 'PropertyValueNotInList', 'That apply time is not taken.');
      const { task, accepted } = beginTask(state);
      deferToStart(state, task, () => (method === 'POST' ? createVolume : deleteVolume)(state, body, request));
      return accepted;
    };
  },
} satisfies Record<string, Quirk>;
