import type { Management } from '../../interfaces/hardware.ts';
import { isSystemAdmin } from '../../model/caller.ts';
import { invalid } from '../../model/errors.ts';
import {
  askBmc,
  commandBmc,
  listMedia,
  mediaOf,
  type NodeRequest,
  requireIdle,
  setBootDevice,
  supported,
} from '../../services/management.ts';
import { commaList, flag, nullable, oneOf, orElse, readValue, record, required, text, textual } from '../kit/kinds.ts';
import { nodeRoute } from './nodes.ts';
import type { IronicRoute } from './route.ts';
import { links } from './urls.ts';

const indicatorsOf = ({ node }: NodeRequest, { indicators }: Management) => supported(node, 'indicators', indicators);

function indicatorNamed(id: string): [component: string, name: string] {
  const [, name, component] = /^([^@]+)@(.+)$/.exec(id) ?? [];
  if (!name || !component) throw invalid('The indicator must be written as name@component, such as led@system.');
  return [component, name];
}

const mediaKinds = ['cdrom', 'disk', 'floppy'] as const;
const mediaList = commaList(oneOf(mediaKinds));
const mediumUrl = textual('an http, https, nfs, cifs or smb URL', { format: 'uri' }, (url) =>
  /^(https?|nfs|cifs|smb):\/\//i.test(url) && URL.canParse(url) && url.length <= 4096 ? url : null,
);

async function eject(request: NodeRequest, kinds: readonly (typeof mediaKinds)[number][]): Promise<void> {
  const what = `ejecting virtual media (${kinds.join(', ')})`;
  requireIdle(request.node, what);
  await commandBmc(request, what, async ({ management }, signal) => {
    for (const kind of kinds) await mediaOf(request, management).eject(kind, signal);
  });
}

const detach = {
  method: 'DELETE',
  summary: 'Eject virtual media',
  policy: 'baremetal:node:vmedia:detach',
  since: 89,
  status: 204,
} as const;

export const nodeManagementRoutes: IronicRoute[] = [
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/management/boot_device',
    summary: 'Ask the BMC for the boot device',
    policy: 'baremetal:node:get_boot_device',
    async handle(call) {
      const found = await askBmc(call, ({ management }, signal) => management.readBootDevice(signal));
      return { boot_device: found?.device ?? null, persistent: found?.persistent ?? null };
    },
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/management/boot_device',
    summary: 'Set the boot device',
    policy: 'baremetal:node:set_boot_device',
    body: record({ boot_device: required(text(64, 1)), persistent: orElse(flag, false) }),
    status: 204,
    handle: (call) => setBootDevice(call, { device: call.body.boot_device, persistent: call.body.persistent ?? false }),
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/management/boot_device/supported',
    summary: 'List the devices that a node can boot from',
    policy: 'baremetal:node:get_boot_device',
    handle: async (call) => ({
      supported_boot_devices: await askBmc(call, ({ management }, signal) => management.supportedBootDevices(signal)),
    }),
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/management/inject_nmi',
    summary: 'Send a non-maskable interrupt',
    policy: 'baremetal:node:inject_nmi',
    since: 29,
    body: record({}),
    status: 204,
    handle: (call) =>
      commandBmc(call, 'sending an NMI', ({ management }, signal) =>
        supported(call.node, 'inject_nmi', management.injectNmi?.(signal)),
      ),
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/management/indicators',
    summary: "List a node's indicators",
    policy: 'baremetal:node:get_indicator_state',
    async handle(call) {
      const found = await askBmc(call, ({ management }, signal) => indicatorsOf(call, management).list(signal));
      const indicators = found.map((each) => {
        const name = `${each.name}@${each.component}`;
        return { ...each, name, links: links(call.base, `nodes/${call.params.node}/management/indicators/${name}`) };
      });
      return { indicators };
    },
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/management/indicators/:indicator',
    summary: "Read an indicator's state",
    policy: 'baremetal:node:get_indicator_state',
    handle: async (call) => ({
      state: await askBmc(call, ({ management }, signal) =>
        indicatorsOf(call, management).read(...indicatorNamed(call.params.indicator), signal),
      ),
    }),
  }),
  nodeRoute({
    method: 'PUT',
    path: '/v1/nodes/:node/management/indicators/:indicator',
    summary: "Set an indicator's state",
    policy: 'baremetal:node:set_indicator_state',
    body: record({ state: required(oneOf(['on', 'off', 'blinking'])) }),
    status: 204,
    handle: (call) =>
      commandBmc(
        call,
        `setting the indicator ${call.params.indicator} to ${call.body.state}`,
        ({ management }, signal) =>
          indicatorsOf(call, management).set(...indicatorNamed(call.params.indicator), call.body.state, signal),
      ),
  }),
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/vmedia',
    summary: "List a node's virtual media",
    policy: 'baremetal:node:vmedia:get',
    since: 93,
    handle: listMedia,
  }),
  nodeRoute({
    method: 'POST',
    path: '/v1/nodes/:node/vmedia',
    summary: 'Insert a virtual medium, which the BMC fetches from its URL',
    policy: 'baremetal:node:vmedia:attach',
    since: 89,
    body: record({
      device_type: required(oneOf(mediaKinds)),
      image_url: required(mediumUrl),
      image_download_source: oneOf(['http', 'local', 'swift']),
    }),
    status: 204,
    async handle(call) {
      const { device_type, image_url } = call.body;
      const what = `inserting a virtual ${device_type}`;
      requireIdle(call.node, what);
      await commandBmc(call, what, async ({ management }, signal) => {
        if (!isSystemAdmin(call.caller)) await call.app.images.checkTenantUrls(call.node, [image_url], signal);
        await mediaOf(call, management).insert(device_type, image_url, signal);
      });
    },
  }),
  nodeRoute({
    ...detach,
    path: '/v1/nodes/:node/vmedia',
    query: { device_types: mediaList },
    body: record({ device_types: nullable(mediaList) }),
    handle: (call) => eject(call, call.query.device_types ?? call.body.device_types ?? mediaKinds),
  }),
  nodeRoute({
    ...detach,
    path: '/v1/nodes/:node/vmedia/:device_types',
    handle: (call) => eject(call, readValue(mediaList, call.params.device_types, 'device_types')),
  }),
];
