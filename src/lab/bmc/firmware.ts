// Firmware updates. An image for the lab is a file whose first line is `lab-firmware COMPONENT VERSION`.

import { withDeadline } from '../../base/clock.ts';
import { collect } from '../../base/collect.ts';
import { openDownload } from '../../base/download.ts';
import type { JsonObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { type BmcReply, type BmcRequest, largestBody, problem } from './exchange.ts';
import { type BmcResource, collection, resource } from './schema.ts';
import { type BmcState, paths } from './state.ts';
import { beginTask, completeTask, deferToStart } from './tasks.ts';

export const firmwareResources = ({ firmware, hardware }: BmcState): BmcResource[] => [
  resource(paths.updateService, 'UpdateService.v1_8_0', 'Update service', {
    ServiceEnabled: true,
    MultipartHttpPushUri: paths.pushForm,
    HttpPushUri: paths.pushPlain,
    Actions: { '#UpdateService.SimpleUpdate': { target: paths.simpleUpdate } },
  }),
  ...collection(paths.adapters, 'NetworkAdapter', [
    resource(`${paths.adapters}/1`, 'NetworkAdapter.v1_4_0', 'Network adapter', {
      Manufacturer: hardware.manufacturer,
      Controllers: [{ FirmwarePackageVersion: firmware.nic }],
    }),
  ]),
];

function install(state: BmcState, image: Promise<Buffer>): BmcReply {
  const { task, accepted } = beginTask(state);
  async function flash(): Promise<void> {
    const [, component, version = ''] = /^lab-firmware (bios|bmc|nic) (\S+)/.exec((await image).toString()) ?? [];
    if (!component) throw new Error('This is not a firmware image for a lab machine.');
    const activate = (): void => void Object.assign(state.firmware, { [component]: version });
    if (component !== 'bmc') return deferToStart(state, task, activate);
    activate();
    completeTask(task);
  }
  flash().catch((error: unknown) => Object.assign(task, { state: 'Exception', message: messageOf(error) }));
  return accepted;
}

export function simpleUpdate(state: BmcState, { ImageURI }: JsonObject): BmcReply {
  if (typeof ImageURI !== 'string') return problem(400, 'ActionParameterMissing', 'ImageURI is missing.');
  const late = (): Error => new Error('The download took too long.');
  const image = withDeadline(60_000, undefined, late, async (signal) =>
    collect((await openDownload(ImageURI, { signal, retryMs: 0 })).chunks, largestBody, 'The image is too large.'),
  );
  return install(state, image);
}

export async function pushUpdate(state: BmcState, _body: JsonObject, request: BmcRequest): Promise<BmcReply> {
  const { upload, headers, path } = request;
  if (!upload) return problem(415, 'UnsupportedMediaType', 'An image is needed.');
  if (path === paths.pushPlain) return install(state, Promise.resolve(upload));
  const type = { 'Content-Type': headers['content-type'] ?? '' };
  const form = await new Response(new Uint8Array(upload), { headers: type }).formData();
  const file = form.get('UpdateFile');
  if (!form.has('UpdateParameters') || !(file instanceof Blob))
    return problem(400, 'PropertyMissing', 'UpdateParameters and UpdateFile are needed.');
  return install(state, Promise.resolve(Buffer.from(await file.arrayBuffer())));
}
