// Boot overrides and power.
import { type JsonObject, omit } from '../../../base/json.ts';
import { type BmcRequest, noContent, problem } from '../exchange.ts';
import { link } from '../schema.ts';
import { bootTargets, paths } from '../state.ts';
import { type BmcHandler, bootChange, bootIn, countdown, type Quirk, refusing, showing } from './quirk.ts';

const target = 'BootSourceOverrideTarget';
const enabled = 'BootSourceOverrideEnabled';
const mode = 'BootSourceOverrideMode';
const choicesOf = (key: string): string => `${key}@Redfish.AllowableValues`;
const settingsPath = `${paths.system}/Settings`;

const notWritable = problem(400, 'PropertyNotWritable', 'The property is read-only.');

const showingBoot = (pass: BmcHandler, change: (boot: JsonObject) => JsonObject): BmcHandler =>
  showing(pass, paths.system, (body) => ({ ...body, Boot: change(bootIn(body)) }));

const rewritingBoot =
  (pass: BmcHandler, change: (boot: JsonObject) => JsonObject): BmcHandler =>
  (request) => {
    const boot = bootChange(request);
    return pass(boot ? { ...request, body: { ...request.body, Boot: change(boot) } } : request);
  };

const asSupermicro = (pass: BmcHandler): BmcHandler =>
  showing(pass, paths.system, (body) => ({ ...body, Manufacturer: 'Supermicro' }));

/** Adds a settings object that shows the properties in `shown`. Those in `taken` can then be changed only there. */
function settingsObject(shown: string[], taken: string[]): Quirk {
  return (pass) => {
    const linked = showing(pass, paths.system, (body) => ({
      ...body,
      '@Redfish.Settings': { SettingsObject: link(settingsPath) },
    }));
    const staged = showing(pass, paths.system, (body) => ({
      ...link(settingsPath),
      Boot: Object.fromEntries(Object.entries(bootIn(body)).filter(([key]) => shown.includes(key))),
    }));
    return async (request) => {
      const isStaged = request.path === settingsPath;
      if (Object.keys(bootIn(request.body)).some((key) => taken.includes(key) !== isStaged)) return notWritable;
      return isStaged ? staged({ ...request, path: paths.system }) : linked(request);
    };
  };
}

const resetType = ({ path, body }: BmcRequest): unknown => (path === paths.reset ? body?.ResetType : undefined);

/** After a reset of the type `after`, refuses the next two requests that `isEarly` picks. */
function tooSoon(after: RegExp, isEarly: (request: BmcRequest) => boolean, status: number, id: string): Quirk {
  return (pass) => {
    const early = countdown(2);
    return async (request) => {
      if (isEarly(request) && early.holds()) return problem(status, id, 'The request cannot be taken now.');
      const reply = await pass(request);
      if (reply.status === 204 && after.test(String(resetType(request)))) early.start();
      return reply;
    };
  };
}

export const bootQuirks = {
  'settings-object': settingsObject([target, enabled, mode], [target, enabled, mode]),
  'settings-object-for-mode': settingsObject([mode], [mode]),
  'settings-object-bare': settingsObject([], [target, enabled, mode]),
  'settings-object-read-only': settingsObject([target, enabled, mode], []),

  'busy-in-self-test': tooSoon(
    /^On$/,
    (request) => bootChange(request) !== undefined,
    400,
    'UnableToModifyDuringSystemPOST',
  ),
  'power-too-soon': tooSoon(
    /^(On|ForceOff)$/,
    ({ path }) => path === paths.reset,
    400,
    'InvalidOperationForSystemState',
  ),
  'power-on-conflict': tooSoon(
    /^ForceOff$/,
    (request) => resetType(request) === 'On',
    409,
    'ActionParameterValueConflict',
  ),

  'whole-boot-change': (pass, state) =>
    refusing(pass, (request) => {
      const boot = bootChange(request);
      const isPartial = boot && Object.keys(state.boot).some((key) => !boot[key]);
      return isPartial && problem(400, 'PropertyMissing', 'A required property is missing.');
    }),
  'refuses-unchanged-enabled': (pass, state) =>
    refusing(pass, (request) => bootChange(request)?.[enabled] === state.boot[enabled] && notWritable),
  'resets-enabled': (pass) => asSupermicro(rewritingBoot(pass, (boot) => ({ [enabled]: 'Once', ...boot }))),
  'device-changes-mode': (pass, state) =>
    rewritingBoot(pass, (boot) =>
      boot[target] ? { [mode]: state.boot[mode] === 'UEFI' ? 'Legacy' : 'UEFI', ...boot } : boot,
    ),
  'no-boot-mode': (pass) =>
    refusing(
      showingBoot(pass, (boot) => omit(boot, [mode, choicesOf(mode)])),
      (request) => mode in (bootChange(request) ?? {}) && problem(400, 'PropertyUnknown', `${mode} is not known.`),
    ),
  'no-secure-boot': (pass) => showing(pass, paths.system, (body) => omit(body, ['SecureBoot'])),
  'no-continuous': (pass) =>
    refusing(
      pass,
      (request) =>
        bootChange(request)?.[enabled] === 'Continuous' &&
        problem(400, 'PropertyValueNotInList', 'Continuous is not taken.'),
    ),
  // `Cd` is the machine's own drive, which is empty.
  'usb-cd': (pass) => {
    const renamed = (names: Record<string, string>) => (boot: JsonObject) =>
      typeof boot[target] === 'string' ? { ...boot, [target]: names[boot[target]] ?? boot[target] } : boot;
    const shown = showingBoot(rewritingBoot(pass, renamed({ UsbCd: 'Cd', Cd: 'Hdd' })), (boot) => ({
      ...renamed({ Cd: 'UsbCd' })(boot),
      [choicesOf(target)]: [...bootTargets, 'UsbCd'],
    }));
    return asSupermicro(shown);
  },

  'changes-after-reboot': (pass, state) => {
    let live = { mode: state.boot[mode], secureBoot: state.secureBoot };
    const failing = countdown(2);
    const withMode = showingBoot(pass, (boot) => ({ ...boot, [mode]: live.mode }));
    const shown = showing(withMode, paths.secureBoot, (body) => ({ ...body, SecureBootEnable: live.secureBoot }));
    return async (request) => {
      if (request.path === paths.secureBoot && failing.holds())
        return problem(500, 'InternalError', 'The request failed.');
      const reply = await shown(request);
      if (reply.status === 204 && /^(On|ForceRestart)$/.test(String(resetType(request)))) {
        if (live.secureBoot !== state.secureBoot) failing.start();
        live = { mode: state.boot[mode], secureBoot: state.secureBoot };
      }
      return reply;
    };
  },

  'ignores-override': (pass) => rewritingBoot(pass, (boot) => ({ ...boot, [enabled]: 'Disabled' })),
  'ignores-boot-mode': (pass) => rewritingBoot(pass, (boot) => omit(boot, [mode])),
  'ignores-partial-override': (pass, state) =>
    refusing(pass, (request) => {
      const boot = bootChange(request);
      return (
        boot?.[target] !== undefined &&
        Object.keys(state.boot).some((key) => key !== 'HttpBootUri' && !boot[key]) &&
        noContent
      );
    }),
  // Any other write to the system, or to its Secure Boot, clears the override.
  'forgets-override': (pass, state) => async (request) => {
    if (request.method === 'PATCH' && request.path.startsWith(paths.system) && !request.body?.Boot)
      state.boot[enabled] = 'Disabled';
    return pass(request);
  },
  'always-continuous': (pass, state) => {
    state.boot[enabled] = 'Continuous';
    return rewritingBoot(pass, (boot) => ({ ...boot, [enabled]: 'Continuous' }));
  },
  'pxe-as-boot-next': (pass) => {
    const options = `${paths.system}/BootOptions`;
    const option = { BootOptionReference: 'Boot0003', DisplayName: 'UEFI PXE IPv4 Lab NIC' };
    const next = { [target]: 'UefiBootNext', BootNext: 'Boot0003', BootOptions: link(options) };
    const shown = showingBoot(pass, (boot) => (boot[target] === 'Pxe' ? { ...boot, ...next } : boot));
    return refusing(
      shown,
      ({ path }) =>
        path.startsWith(options) && {
          status: 200,
          body: path === options ? { Members: [link(`${options}/3`)] } : option,
        },
    );
  },
  'no-setup': (pass) =>
    showingBoot(pass, (boot) => ({ ...boot, [choicesOf(target)]: bootTargets.filter((each) => each !== 'BiosSetup') })),
} satisfies Record<string, Quirk>;
