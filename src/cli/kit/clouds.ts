// OpenStack's clouds.yaml, with the secure.yaml that may hold its passwords.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isObject, isTrue, type JsonObject } from '../../base/json.ts';
import { namesKeystone, type ServiceAccess } from './access.ts';
import { refused } from './exit.ts';
import { readYamlFile } from './files.ts';

function folders(): string[] {
  return ['.', join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'openstack'), '/etc/openstack'];
}

function find(stem: string, named: string | undefined): string | undefined {
  const files = folders().flatMap((folder) => ['yaml', 'yml', 'json'].map((end) => join(folder, `${stem}.${end}`)));
  return named || files.find((file) => existsSync(file));
}

async function cloudsIn(file: string): Promise<JsonObject> {
  const content = await readYamlFile(file, { asText: true });
  return isObject(content) && isObject(content.clouds) ? content.clouds : {};
}

/** OpenStack's clients take a key inside `auth` or beside it, and with dashes or underscores. */
function flattened(cloud: unknown): Record<string, string | undefined> {
  if (!isObject(cloud)) return {};
  const entries = Object.entries({ ...cloud, ...(isObject(cloud.auth) && cloud.auth) });
  return Object.fromEntries(
    entries.flatMap(([key, value]) => (typeof value === 'string' && value ? [[key.replaceAll('-', '_'), value]] : [])),
  );
}

export async function readCloud(name: string): Promise<ServiceAccess> {
  const file = find('clouds', process.env.OS_CLIENT_CONFIG_FILE);
  if (!file) throw refused(`The cloud "${name}" needs a clouds.yaml, and there is none in ${folders().join(', ')}.`);
  const clouds = await cloudsIn(file);
  if (!Object.hasOwn(clouds, name))
    throw refused(
      `${file} has no cloud "${name}" under "clouds". It has: ${Object.keys(clouds).join(', ') || 'none'}.`,
    );
  const secure = find('secure', process.env.OS_CLIENT_SECURE_FILE);
  const cloud = { ...flattened(clouds[name]), ...(secure && flattened((await cloudsIn(secure))[name])) };
  const url = cloud.baremetal_endpoint_override ?? cloud.endpoint;
  const type = cloud.baremetal_auth_type ?? cloud.auth_type;
  const trust = {
    caFile: cloud.cacert,
    insecure: isTrue(cloud.insecure) || /^(false|no|off)$/i.test(cloud.verify ?? ''),
  };
  if (namesKeystone(type, cloud.auth_url)) {
    const keystone = { ...cloud, auth_type: type, interface: cloud.baremetal_interface ?? cloud.interface };
    return { url, keystone, ...trust };
  }
  if (!url)
    throw refused(
      `The cloud "${name}" in ${file} names no service. Give it auth.auth_url, auth.endpoint or baremetal_endpoint_override.`,
    );
  // A password that is meant for Keystone is not sent anywhere else.
  const basic = type === 'http_basic' || (type === undefined && !cloud.auth_url);
  return {
    url,
    token: type === 'none' ? undefined : cloud.token,
    username: basic ? cloud.username : undefined,
    password: basic ? cloud.password : undefined,
    ...trust,
  };
}
