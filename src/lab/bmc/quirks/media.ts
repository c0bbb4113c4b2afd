// Virtual media.
import { type JsonObject, omit } from '../../../base/json.ts';
import { type BmcRequest, problem } from '../exchange.ts';
import { link } from '../schema.ts';
import { paths } from '../state.ts';
import { countdown, type Quirk, refusing, showing } from './quirk.ts';

const inserts = ({ path }: BmcRequest): boolean => path === paths.insertMedia;
const ejects = ({ path }: BmcRequest): boolean => path === paths.ejectMedia;
const isHttps = (image: unknown): boolean => typeof image === 'string' && image.startsWith('https:');
const failed = problem(500, 'InternalError', 'The request failed.');

const demanding =
  (status: number, id: string, ...names: string[]): Quirk =>
  (pass) =>
    refusing(pass, (request) => {
      const missing = inserts(request) && names.find((name) => !request.body?.[name]);
      return Boolean(missing) && problem(status, id, `The parameter ${missing} is needed.`);
    });

const slots = `${paths.manager}/VirtualMedia`;
/** Slots that accept no medium, with the status that each answers. The first has no action. */
const deadSlots = new Map([
  [`${slots}/0`, 405],
  [`${slots}/1`, 405],
  [`${slots}/2`, 400],
]);

/** The slot has no actions. `isInsert` reads a PATCH, and gives undefined for one that is refused. */
const byPatch =
  (isInsert: (body: JsonObject) => boolean | undefined): Quirk =>
  (pass) => {
    const shown = showing(pass, paths.cd, (body) => omit(body, ['Actions']));
    return async (request) => {
      if (inserts(request) || ejects(request)) return problem(405, 'OperationNotAllowed', 'There is no such action.');
      if (request.method !== 'PATCH' || request.path !== paths.cd) return shown(request);
      const { body = {} } = request;
      const puts = isInsert(body);
      if (puts === undefined) return problem(400, 'GeneralError', 'A property is missing, or cannot be written.');
      const path = puts ? paths.insertMedia : paths.ejectMedia;
      return pass({ ...request, method: 'POST', path, body: omit(body, ['Inserted']) });
    };
  };

export const mediaQuirks = {
  'dud-slots': (pass) => {
    const dvdOnly = showing(pass, paths.cd, (body) => ({ ...body, MediaTypes: ['DVD'] }));
    const listed = showing(dvdOnly, slots, (body) => ({ ...body, Members: [...deadSlots.keys(), paths.cd].map(link) }));
    return async (request) => {
      const [path, status] = [...deadSlots].find(([each]) => request.path.startsWith(each)) ?? [];
      if (!path || !status) return listed(request);
      if (request.method !== 'GET') return problem(status, 'GeneralError', 'This slot takes no medium.');
      const Actions = path.endsWith('0') ? {} : { '#VirtualMedia.InsertMedia': { target: `${path}/Insert` } };
      return { status: 200, body: { ...link(path), MediaTypes: ['CD'], Inserted: false, Actions } };
    };
  },
  'media-by-patch': byPatch(({ Inserted }) => (typeof Inserted === 'boolean' ? Inserted : undefined)),
  'no-media-defaults': (pass) =>
    refusing(pass, (request) => {
      const hasDefault =
        inserts(request) && ['Inserted', 'WriteProtected'].some((name) => name in (request.body ?? {}));
      return hasDefault && problem(400, 'ActionParameterUnknown', 'A parameter is not known.');
    }),
  'needs-transfer-protocol': demanding(400, 'ActionParameterMissing', 'TransferProtocolType'),
  'needs-transfer-method': demanding(400, 'GeneralError', 'TransferMethod'),
  'needs-media-credentials': demanding(500, 'PropertyMissing', 'UserName', 'Password'),
  'actions-need-body': (pass) =>
    refusing(
      pass,
      ({ method, body }) => method === 'POST' && !body && problem(415, 'UnsupportedMediaType', 'A body is needed.'),
    ),
  'first-insert-fails': (pass) => {
    let tries = 0;
    return refusing(pass, (request) => inserts(request) && tries++ % 2 === 0 && failed);
  },
  // The slot shows its old image for two more reads, and after that one more insert fails.
  'slow-eject': (pass, state) => {
    const [stale, releasing] = [countdown(2), countdown(1)];
    let old: string | null = null;
    const shown = showing(pass, paths.cd, (body) => (stale.holds() ? { ...body, Image: old, Inserted: true } : body));
    return async (request) => {
      if (inserts(request) && releasing.holds()) return failed;
      if (ejects(request) && state.medium !== null) {
        old = state.medium;
        stale.start();
        releasing.start();
      }
      return shown(request);
    };
  },
  // An empty slot goes on naming its last image, which invites another eject.
  'empty-eject-fails': (pass, state) => {
    let last: string | null = null;
    const shown = showing(pass, paths.cd, (body) => ({ ...body, Image: state.medium ?? last }));
    return refusing(shown, (request) => {
      last = state.medium ?? last;
      return ejects(request) && state.medium === null && problem(400, 'GeneralError', 'There is nothing to eject.');
    });
  },
  // iLO 4: no actions, and only the image can be patched.
  'media-by-bare-patch': byPatch(({ Image, ...rest }) => (Object.keys(rest).length > 0 ? undefined : Image !== null)),
  'media-by-vmm-control': (pass) => {
    const control = `${paths.cd}/Oem/Huawei/Actions/VirtualMedia.VmmControl`;
    const Oem = { Huawei: { Actions: { '#VirtualMedia.VmmControl': { target: control } } } };
    const shown = showing(pass, paths.cd, (body) => ({ ...omit(body, ['Actions']), Oem }));
    return (request) => {
      const { VmmControlType, ...body } = request.body ?? {};
      const path = VmmControlType === 'Connect' ? paths.insertMedia : paths.ejectMedia;
      return request.path === control ? pass({ ...request, path, body }) : shown(request);
    };
  },
  'https-media-only': (pass) =>
    refusing(
      pass,
      (request) =>
        inserts(request) &&
        !isHttps(request.body?.Image) &&
        problem(400, 'ResourceAtUriInUnknownFormat', 'The resource is in a format not recognized by the service.'),
    ),
} satisfies Record<string, Quirk>;
