import { isIPv6 } from 'node:net';
import type { JsonObject } from '../../base/json.ts';
import { isLoopback } from '../../base/loopback.ts';
import { invalid } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Trust } from '../../protocols/redfish/connect.ts';
import type { Target } from '../../protocols/redfish/pool.ts';
import { lastSegment, pathKey } from '../../protocols/redfish/resource.ts';
import { asBoolean, badValue, infoChoice, infoText, persistenceProperty, requiredText } from '../kit/driver-info.ts';

export const redfishProperties = {
  redfish_address:
    "The BMC's address, such as https://10.0.0.5, or the full URL of the system. Without a scheme it is https. Required.",
  redfish_system_id: 'The path of the system, such as /redfish/v1/Systems/1. Needed where the BMC has several servers.',
  redfish_username: 'The account on the BMC. It needs the right to control the system. Recommended.',
  redfish_password: "That account's password. Recommended.",
  redfish_verify_ca:
    "true (the default), false, or the path of a PEM file or folder with the authority of the BMC's certificate. Optional.",
  redfish_fingerprint:
    "The SHA-256 fingerprint of the BMC's certificate. That certificate alone is then accepted. Optional.",
  redfish_auth_type: 'session, basic, or auto (the default) for a session where the BMC gives one. Optional.',
  ...persistenceProperty,
};

const addressForm = 'an address such as https://10.0.0.5 or https://[fd00::5]:8443';

function parseAddress(info: JsonObject): URL {
  const text = requiredText(info, 'redfish_address', addressForm);
  const full = text.includes('://') ? text : `https://${isIPv6(text) ? `[${text}]` : text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.port === '0')
    throw badValue('redfish_address', addressForm);
  if (url.username || url.password) {
    throw invalid(
      'driver_info.redfish_address must hold no credentials. Put them in redfish_username and redfish_password.',
    );
  }
  return url;
}

export function redfishAddress(info: JsonObject): string {
  const url = parseAddress(info);
  return `${url.hostname.replace(/\.$/, '')}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`;
}

/** Undefined for the spellings that name no system: nothing, `/`, and the service root. */
function systemIn(path: string | undefined): string | undefined {
  if (path === undefined || /^\/?(redfish)?$|(^|\/)redfish\/v1$/.test(pathKey(path))) return undefined;
  return path.startsWith('redfish/') ? `/${path}` : path;
}

function parseSystem(info: JsonObject, address: URL): string | undefined {
  const inAddress = systemIn(address.pathname);
  if (inAddress !== undefined && !/\/redfish\/v1\//i.test(inAddress)) {
    throw badValue('redfish_address', `${addressForm}, with no path but that of the service root or the system`);
  }
  let id = infoText(info, 'redfish_system_id');
  if (id?.includes('://')) {
    if (!URL.canParse(id) || new URL(id).origin !== address.origin)
      throw badValue('redfish_system_id', 'a path on the BMC at redfish_address');
    id = new URL(id).pathname;
  }
  const named = systemIn(id);
  if (inAddress && named && pathKey(inAddress) !== pathKey(named) && lastSegment(inAddress) !== named) {
    throw invalid(
      `driver_info.redfish_address names the system ${inAddress}, but redfish_system_id names ${named}. Keep only one.`,
    );
  }
  return inAddress ?? named;
}

function parseTrust(info: JsonObject, settings: Settings): Trust {
  const sha256 = infoText(info, 'redfish_fingerprint')
    ?.replace(/^sha256[:=]|:/gi, '')
    .toLowerCase();
  if (sha256 !== undefined) {
    if (!/^[0-9a-f]{64}$/.test(sha256)) throw badValue('redfish_fingerprint', 'a SHA-256 fingerprint of 64 hex digits');
    return { kind: 'fingerprint', sha256 };
  }
  const own = infoText(info, 'redfish_verify_ca');
  const value =
    (own === undefined || asBoolean(own) === true ? undefined : own) ?? settings['redfish.verify_ca'] ?? 'true';
  const verifies = asBoolean(value);
  if (verifies === false && (own === undefined || own === value)) return { kind: 'anything' };
  if (verifies !== undefined) return { kind: 'public-authorities' };
  if (!value.startsWith('/'))
    throw badValue('redfish_verify_ca', 'true, false, or the absolute path of a PEM file or folder');
  return { kind: 'authorities', path: value };
}

/** Throws a Refusal that names the key to fix. */
export function parseRedfishInfo(info: JsonObject, settings: Settings): Target {
  const address = parseAddress(info);
  const username = infoText(info, 'redfish_username');
  const password = infoText(info, 'redfish_password') ?? '';
  return {
    origin: address.origin,
    rootPath: `${/^(.*?)\/redfish\/v1(\/|$)/i.exec(address.pathname)?.[1]?.replace(/^\/+/, '/').replace(/^\/$/, '') ?? ''}/redfish/v1/`,
    system: parseSystem(info, address),
    trust: parseTrust(info, settings),
    account: username === undefined ? undefined : { username, password },
    auth: infoChoice(info, 'redfish_auth_type', ['auto', 'session', 'basic']) ?? settings['redfish.auth_type'],
  };
}

/** Where to connect. An owner may edit the address, and only a system user may have written `localhost`. */
export function redfishTarget({ driver_info, owner }: Node, settings: Settings): Target {
  const target = parseRedfishInfo(driver_info, settings);
  const isGuarded = owner !== null && !isLoopback(new URL(target.origin).hostname);
  return isGuarded ? { ...target, loopbackExceptions: settings['images.tenant_allowed_hosts'] } : target;
}
