// What ipmi_sim reads as it starts: its network, its one controller with FRU data and a sensor, and a helper.
import type { Account } from '../bmc/sessions.ts';
import type { Hardware } from '../kit/machine.ts';

/** ipmi_sim runs this for one request at a time. It inherits descriptor 3, which leads to the lab. */
const helper = `#!/bin/sh
echo "$*" >&3
read -r answer <&3
[ "$answer" != failed ] || exit 1
for pair in $answer; do echo "$pair"; done
`;

const sealed = (bytes: number[]): number[] => [...bytes, -bytes.reduce((sum, byte) => sum + byte, 0) & 0xff];
const field = (text: string): number[] => [0xc0 | text.length, ...Buffer.from(text, 'latin1')];
const inHex = (bytes: number[]): string => bytes.map((byte) => `0x${byte.toString(16)}`).join(' ');

/** A common header and a product area, as the FRU storage definition lays them out. */
function fruData({ manufacturer, model, serial }: Hardware): number[] {
  const fields = [...[manufacturer, model, '', '', serial, '', ''].flatMap(field), 0xc1];
  const blocks = Math.ceil((fields.length + 4) / 8);
  const padding = Array<number>(blocks * 8 - fields.length - 4).fill(0);
  return [...sealed([1, 0, 0, 0, 1, 0, 0]), ...sealed([1, blocks, 0, ...fields, ...padding])];
}

/** A full sensor record (IPMI 2.0, 43.1) for sensor 1: a temperature in whole degrees Celsius. */
function temperatureRecord(): number[] {
  const key = [0x20, 0, 1];
  const kind = [0x37, 1, 0x7f, 0x68, 0x01, 0x01, 0, 0, 0, 0, 0, 0];
  const scale = [0, 1, 0, 0, 1, 0, 0, 0, 0, 0];
  const body = [...key, ...kind, ...scale, ...Array<number>(17).fill(0), ...field('Inlet Temp')];
  return [0, 0, 0x51, 0x01, body.length, ...body];
}

export function simulatorFiles(
  hardware: Hardware,
  account: Account,
  port: number,
  serialPort: number,
): Record<string, string> {
  const fru = fruData(hardware);
  const lines = (...texts: string[]): string => `${texts.join('\n')}\n`;
  return {
    helper,
    'lan.conf': lines(
      'name "lab"',
      'set_working_mc 0x20',
      'startlan 1',
      `addr 127.0.0.1 ${port}`,
      'priv_limit admin',
      ...['callback', 'user', 'operator', 'admin'].map((level) => `allowed_auths_${level} md5`),
      `guid ${hardware.uuid.replaceAll('-', '')}`,
      'lan_config_program "./helper"',
      'endlan',
      'chassis_control "./helper"',
      `sol "tcp:127.0.0.1:${serialPort}" 115200`,
      `user 2 true "${account.username}" "${account.password}" admin 10 md5`,
    ),
    commands: lines(
      'mc_setbmc 0x20',
      'mc_add 0x20 0 no-device-sdrs 0x23 1 0 0x9f 0x1291 0xf02',
      `mc_add_fru_data 0x20 0 ${fru.length} data ${inHex(fru)}`,
      'sensor_add 0x20 0 1 0x01 0x01',
      `main_sdr_add 0x20 ${inHex(temperatureRecord())}`,
      'sensor_set_event_support 0x20 0 1 enable scanning none 000000000000000 000000000000000 000000000000000 000000000000000',
      'sensor_set_value 0x20 0 1 22 0',
      'mc_enable 0x20',
    ),
  };
}
