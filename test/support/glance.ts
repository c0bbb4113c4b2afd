// Images in the real Glance of test/support/cloud.ts, and Wrought linked to it with its own tokens for sign-in.
import { randomUUID } from 'node:crypto';
import { as, openSeat, openstack } from './cloud.ts';
import { labSettings, operate, randomImage } from './lab.ts';
import { freePort } from './ports.ts';
import type { ServiceOptions } from './service.ts';
import { signInAs } from './tokens.ts';

/** Without bytes, the image stays queued. */
export async function upload(
  who: Parameters<typeof as>[0],
  fields: Record<string, string> = {},
  bytes: Buffer | null = randomImage(),
) {
  const wanted = { name: `image ${randomUUID()}`, disk_format: 'raw', container_format: 'bare', ...fields };
  const { id, name } = await openstack('glance', 'POST', '/v2/images', wanted, await as(who));
  if (bytes) await openstack('glance', 'PUT', `/v2/images/${id}/file`, bytes, await as(who));
  return { id: id as string, name: name as string, bytes: bytes! };
}

export async function openLinked(set: ServiceOptions['set'] = {}) {
  const service = await openSeat({
    listen: `127.0.0.1:${await freePort()}`,
    set: { ...labSettings, 'conductor.automated_clean': false, auth_strategy: 'token', ...set },
  });
  const operator = async (role: string, project?: string, more = {}) =>
    operate(service.url, { headers: { ...(await signInAs(service, role, project)), ...more }, pollMs: 100 });
  return { service, operator, api: await operator('admin') };
}
