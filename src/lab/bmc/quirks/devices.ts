// Drives, cards and BIOS settings that the BMC can't always see, or keeps in an odd place.
import { omit } from '../../../base/json.ts';
import { componentPaths } from '../components.ts';
import { problem } from '../exchange.ts';
import { type BmcState, paths } from '../state.ts';
import { type Quirk, refusing, showing } from './quirk.ts';

const notReady = {
  status: 400,
  body: {
    error: {
      code: 'iLO.0.10.ExtendedInfo',
      '@Message.ExtendedInfo': [{ MessageId: 'iLO.2.25.ResourceNotReadyRetry' }],
    },
  },
};
const { Storage, EthernetInterfaces } = componentPaths;

/** After each start, the devices stay out of sight for the first reads of the system. */
function discovery(state: BmcState, reads: number): { look: () => void; isDone: () => boolean } {
  let [start, seen] = [state.startedAt, 0];
  const isCurrent = (): boolean => state.machine.isOn() && start === state.startedAt;
  return {
    look: () => void ([start, seen] = [state.startedAt, isCurrent() ? seen + 1 : 0]),
    isDone: () => isCurrent() && seen >= reads,
  };
}

const unlinked = `${paths.bios}/SD`;

export const deviceQuirks = {
  // Empty lists, which only HPE's own property explains.
  'devices-need-power': (pass, state) => {
    const { look, isDone } = discovery(state, 6);
    const shown = showing(pass, paths.system, (body) => {
      look();
      const waiting = state.machine.isOn() ? 'Busy' : 'vAuxDeviceDiscoveryComplete';
      const DeviceDiscovery = isDone() ? 'vMainDeviceDiscoveryComplete' : waiting;
      return { ...body, Oem: { Hpe: { DeviceDiscoveryComplete: { DeviceDiscovery } } } };
    });
    return async (request) => {
      const { path } = request;
      if (isDone() || path === paths.system) return shown(request);
      if (path === Storage || path === EthernetInterfaces) return { status: 200, body: { Members: [] } };
      if (path.startsWith(paths.adapters)) return problem(400, 'GeneralError', 'The request failed.');
      return path.startsWith(Storage) ? notReady : shown(request);
    };
  },
  // Empty lists, with no explanation.
  'devices-hidden': (pass, state) => {
    const { look, isDone } = discovery(state, 3);
    const lists: string[] = [Storage, EthernetInterfaces, paths.adapters];
    return refusing(pass, ({ path }) => {
      if (path === paths.system) look();
      return lists.includes(path) && !isDone() && { status: 200, body: { Members: [] } };
    });
  },
  'devices-not-ready': (pass, { machine }) =>
    refusing(
      pass,
      ({ path }) => !machine.isOn() && (path.startsWith(Storage) || path.startsWith(paths.adapters)) && notReady,
    ),

  // The settings object is at Bios/SD, and exists only while it holds a change.
  'bios-settings-unlinked': (pass, state) => {
    const shown = showing(pass, paths.bios, (body) => omit(body, ['@Redfish.Settings']));
    return async (request) => {
      const isEmpty = request.method === 'GET' && Object.keys(state.bios.pending).length === 0;
      if (request.path === paths.biosPending || (request.path === unlinked && isEmpty))
        return problem(404, 'ResourceMissingAtURI', 'There is no such resource.');
      return request.path === unlinked ? pass({ ...request, path: paths.biosPending }) : shown(request);
    };
  },
  'refuses-apply-time': (pass) =>
    refusing(
      pass,
      ({ body = {} }) =>
        '@Redfish.SettingsApplyTime' in body &&
        problem(400, 'PropertyUnknown', 'The property @Redfish.SettingsApplyTime is not known.'),
    ),
} satisfies Record<string, Quirk>;
