import type { JsonObject } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import { nameOf } from '../../protocols/ipmi/errors.ts';
import { authProtocols, privProtocols, type SnmpCredentials } from '../../protocols/snmp/client.ts';
import { type Pdu, pdus } from '../../protocols/snmp/pdus.ts';
import { badValue, infoChoice, infoHostAndPort, infoNumber, infoText, requiredText } from '../kit/driver-info.ts';

const pduNames = Object.keys(pdus) as (keyof typeof pdus)[];
const privNames = Object.keys(privProtocols) as (keyof typeof privProtocols)[];

export const snmpProperties = {
  snmp_driver: `The make of the PDU: ${pduNames.join(', ')}. Required.`,
  snmp_address: "The PDU's host name or IP address. Required.",
  snmp_port: 'Its UDP port; 161 by default. Optional.',
  snmp_outlet: "The number of the machine's outlet, from 1. Required.",
  snmp_version: '1 (the default), 2c or 3. Optional.',
  snmp_community: 'The community for versions 1 and 2c. Optional.',
  snmp_community_read: 'The community for reading, if it differs; public by default. Optional.',
  snmp_community_write: 'The community for switching, if it differs; private by default. Optional.',
  snmp_user: 'The user. Required for version 3.',
  snmp_auth_protocol: `One of ${authProtocols.join(', ')}; md5 by default. Optional.`,
  snmp_auth_key: "The user's pass phrase for authentication. Optional.",
  snmp_priv_protocol: `One of ${privNames.join(', ')}. Required with snmp_priv_key.`,
  snmp_priv_key: "The user's pass phrase for encryption. Optional.",
  snmp_context_name: 'The context, for version 3. Optional.',
};

function passPhrase(info: JsonObject, key: string): string | undefined {
  const text = infoText(info, key);
  if (text !== undefined && text.length < 8) throw badValue(key, 'at least 8 characters long');
  return text;
}

function parseCredentials(info: JsonObject): SnmpCredentials {
  const version = infoChoice(info, 'snmp_version', ['1', '2c', '3']) ?? '1';
  if (version !== '3') {
    const community = (key: string): string | undefined => infoText(info, key) ?? infoText(info, 'snmp_community');
    const [read = 'public', write = 'private'] = [community('snmp_community_read'), community('snmp_community_write')];
    return { version, read, write };
  }
  const user = infoText(info, 'snmp_security') ?? requiredText(info, 'snmp_user', 'the user, since snmp_version is 3');
  const [authKey, privKey] = [passPhrase(info, 'snmp_auth_key'), passPhrase(info, 'snmp_priv_key')];
  const authProtocol = infoChoice(info, 'snmp_auth_protocol', authProtocols);
  const privProtocol = infoChoice(info, 'snmp_priv_protocol', privNames);
  // Refuse an incomplete setting, which would otherwise turn the protection off silently.
  if ((authProtocol ?? privKey) && !authKey) throw invalid('driver_info.snmp_auth_key is missing. Set it too.');
  if (!privProtocol !== !privKey)
    throw invalid('Set both driver_info.snmp_priv_protocol and snmp_priv_key, or neither.');
  return {
    version,
    user,
    context: infoText(info, 'snmp_context_name'),
    ...(authKey && { auth: { protocol: authProtocol ?? 'md5', key: authKey } }),
    ...(privProtocol && privKey && { privacy: { protocol: privProtocol, key: privKey } }),
  };
}

function parseOutlet(info: JsonObject): { host: string; port: number; outlet: number } {
  const place = infoHostAndPort(info, 'snmp', 'PDU', 161);
  requiredText(info, 'snmp_outlet', "the number of the machine's outlet");
  return { ...place, outlet: infoNumber(info, 'snmp_outlet', 1, 9999) ?? 0 };
}

/** Includes the outlet, which is all that tells the machines on one PDU apart. */
export function snmpAddress(info: JsonObject): string {
  const place = parseOutlet(info);
  return `${nameOf(place)}/${place.outlet}`;
}

/** Throws a Refusal that names the key to fix. */
export function parseSnmpInfo(
  info: JsonObject,
): ReturnType<typeof parseOutlet> & { pdu: Pdu; credentials: SnmpCredentials } {
  const make = infoChoice(info, 'snmp_driver', pduNames);
  if (!make) throw badValue('snmp_driver', `one of ${pduNames.join(', ')}`);
  return { ...parseOutlet(info), pdu: pdus[make], credentials: parseCredentials(info) };
}
