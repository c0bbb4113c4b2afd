// What a BMC knows of itself and its machine: FRU data, its network address, and its sensors.
import type { Send } from './ipmitool.ts';

/** Runs one of ipmitool's own commands and returns its output. For data that ipmitool knows how to decode. */
export type Ask = (words: readonly string[]) => Promise<string>;

/** Lines of `name : value`. */
function fieldsOf(text: string): Map<string, string> {
  const pairs = text.split('\n').flatMap((line): [string, string][] => {
    const colon = line.indexOf(':');
    const [name, value] = [line.slice(0, colon), line.slice(colon + 1)].map((part) =>
      part
        .replace(/\p{Cc}/gu, '')
        .trim()
        .slice(0, 255),
    );
    return colon > 0 && name && value ? [[name, value]] : [];
  });
  return new Map(pairs);
}

export const readFru = async (ask: Ask): Promise<Map<string, string>> => fieldsOf(await ask(['fru', 'print', '0']));

/** The address and MAC of the channel on which this request arrives. */
export async function readLan(send: Send): Promise<{ address?: string; mac?: string }> {
  const [channel = 1] = await send([0x06, 0x42, 0x0e]);
  const parameter = async (number: number, length: number): Promise<number[] | undefined> => {
    const bytes = (await send([0x0c, 0x02, channel & 0x0f, number, 0, 0])).slice(1);
    return bytes.length === length && bytes.some(Boolean) ? bytes : undefined;
  };
  return {
    address: (await parameter(3, 4))?.join('.'),
    mac: (await parameter(5, 6))?.map((byte) => byte.toString(16).padStart(2, '0')).join(':'),
  };
}

export type Sensor = { name: string; type: string | null; reading: string | null; status: string | null };

export async function readSensors(ask: Ask): Promise<Sensor[]> {
  const records = (await ask(['sdr', 'list'])).split(/^(?=Sensor ID)/m).map(fieldsOf);
  return records.flatMap((fields) => {
    const bare = (text: string | undefined): string | null =>
      text?.replace(/ \((0x[\da-f]+|\+\/- [\d.]+)\)/i, '') ?? null;
    const name = bare(fields.get('Sensor ID'));
    const type = bare([...fields].find(([key]) => key.startsWith('Sensor Type'))?.[1]);
    return name
      ? { name, type, reading: bare(fields.get('Sensor Reading')), status: fields.get('Status') ?? null }
      : [];
  });
}

/** The machine's serial numbers in its FRU data. The board's is not the one on the machine's label. */
export const serialsIn = (fru: ReadonlyMap<string, string> | undefined): string[] =>
  ['Product Serial', 'Chassis Serial'].flatMap((name) => fru?.get(name) ?? []);
