import type { JsonObject } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import { nameOf } from '../../protocols/ipmi/errors.ts';
import type { IpmiEndpoint } from '../../protocols/ipmi/ipmitool.ts';
import {
  asBoolean,
  badValue,
  infoChoice,
  infoHostAndPort,
  infoNumber,
  infoText,
  persistenceProperty,
  requiredText,
} from '../kit/driver-info.ts';

export const ipmiProperties = {
  ipmi_address: "The BMC's host name or IP address. Required.",
  ipmi_port: 'Its UDP port; 623 by default. Optional.',
  ipmi_username: 'The account on the BMC; the null user by default. Optional.',
  ipmi_password: "That account's password. Optional.",
  ipmi_priv_level: 'ADMINISTRATOR (the default), OPERATOR, USER or CALLBACK. Optional.',
  ipmi_protocol_version: '2.0 (the default) or 1.5. Optional.',
  ipmi_cipher_suite: 'The number of the cipher suite, such as 3 or 17. By default both are tried. Optional.',
  ipmi_disable_boot_timeout: 'Overrides the setting ipmi.disable_boot_timeout. Optional.',
  ipmi_bridging: 'no (the default), single or dual, to reach a controller behind the BMC. Optional.',
  ipmi_target_channel: "That controller's channel. Required for bridging.",
  ipmi_target_address: "That controller's address. Required for bridging.",
  ipmi_transit_channel: 'The channel of the controller in between. Required for dual bridging.',
  ipmi_transit_address: 'The address of the controller in between. Required for dual bridging.',
  ipmi_local_address: "The BMC's own IPMB address, for bridging. Optional.",
  ipmi_terminal_port: "The conductor's TCP port for the serial console. Required for ipmitool-socat.",
  ...persistenceProperty,
};

const parsePlace = (info: JsonObject): Pick<IpmiEndpoint, 'host' | 'port'> => infoHostAndPort(info, 'ipmi', 'BMC', 623);

export const ipmiAddress = (info: JsonObject): string => nameOf(parsePlace(info));

export function stopsBootTimer(info: JsonObject): boolean | undefined {
  const text = infoText(info, 'ipmi_disable_boot_timeout');
  if (text !== undefined && asBoolean(text) === undefined) throw badValue('ipmi_disable_boot_timeout', 'true or false');
  return text === undefined ? undefined : asBoolean(text);
}

function parseBridge(info: JsonObject): string[] {
  const bridging = infoChoice(info, 'ipmi_bridging', ['no', 'single', 'dual']) ?? 'no';
  if (bridging === 'no') return [];
  const option = (flag: string, key: string): string[] => {
    requiredText(info, key, `a number, since ipmi_bridging is ${bridging}`);
    return [flag, String(infoNumber(info, key, 0, 255))];
  };
  return [
    infoText(info, 'ipmi_local_address') ? option('-m', 'ipmi_local_address') : [],
    bridging === 'dual' ? [...option('-B', 'ipmi_transit_channel'), ...option('-T', 'ipmi_transit_address')] : [],
    option('-b', 'ipmi_target_channel'),
    option('-t', 'ipmi_target_address'),
  ].flat();
}

function limitedText(info: JsonObject, key: string, bytes: number): string {
  const text = infoText(info, key) ?? '';
  if (Buffer.byteLength(text) > bytes) throw badValue(key, `at most ${bytes} bytes long, as IPMI has it`);
  return text;
}

/** Throws a Refusal that names the key to fix. */
export function parseIpmiInfo(info: JsonObject): IpmiEndpoint {
  const place = parsePlace(info);
  stopsBootTimer(info);
  const version = infoChoice(info, 'ipmi_protocol_version', ['2.0', '2', '1.5']) === '1.5' ? '1.5' : '2.0';
  if (infoText(info, 'ipmi_hex_kg_key')) {
    throw invalid(
      'driver_info.ipmi_hex_kg_key is not supported: ipmitool takes a hex key only on its command line, where other users can read it.',
    );
  }
  return {
    ...place,
    version,
    username: limitedText(info, 'ipmi_username', 16),
    password: limitedText(info, 'ipmi_password', version === '2.0' ? 20 : 16),
    privilege:
      infoChoice(info, 'ipmi_priv_level', ['ADMINISTRATOR', 'OPERATOR', 'USER', 'CALLBACK']) ?? 'ADMINISTRATOR',
    cipherSuite: infoNumber(info, 'ipmi_cipher_suite', 0, 19),
    bridge: parseBridge(info),
  };
}
