import { isObject, type Json, type JsonObject, objectsIn } from '../base/json.ts';
import { clip } from '../base/text.ts';
import { invalid, Refusal } from './errors.ts';
import { didYouMean } from './nearest.ts';

export const largestConfigDrive = 64 * 2 ** 20;
/** The same in base64 with line breaks, which is also the most that a request for a deploy needs to carry. */
export const largestEncodedConfigDrive = 88 * 2 ** 20;

export const configDriveTooLarge = 'The config drive is larger than 64 MiB. Put large files in the image instead.';

/** `user_data_base64` is our own, for user data that is packed or otherwise no text. */
const parts = ['meta_data', 'network_data', 'user_data', 'user_data_base64', 'vendor_data'];

/** Refuses a value that can't be a config drive, without quoting its content. Null means none. */
export function checkConfigDrive(value: unknown): void {
  const refuse = (reason: string): never => {
    throw invalid(`Invalid configdrive format: ${reason}`);
  };
  if (value === undefined || value === null) return;
  if (typeof value === 'string') {
    if (value.length > largestEncodedConfigDrive) throw new Refusal('too-large', configDriveTooLarge);
    if (/^https?:\/\//i.test(value) ? !URL.canParse(value) : /[^A-Za-z\d+/=\s]/.test(value))
      refuse('give a JSON object, an HTTP or HTTPS URL, or a gzipped image in base64.');
    return;
  }
  if (!isObject(value)) return refuse('give a JSON object or text.');
  for (const [key, part] of Object.entries(value)) {
    if (!parts.includes(key)) refuse(`"${clip(key, 40)}" is not one of ${parts.join(', ')}.${didYouMean(key, parts)}`);
    if (key === 'user_data_base64' && (typeof part !== 'string' || /[^A-Za-z\d+/=\s]/.test(part) || value.user_data))
      refuse('user_data_base64 must be base64, and cannot go with user_data.');
    if (!key.startsWith('user_data') && !isObject(part)) refuse(`${key} must be an object.`);
    if (['number', 'boolean'].includes(typeof part)) refuse('user_data must be text, an object or a list.');
  }
  if (Buffer.byteLength(JSON.stringify(value)) > largestConfigDrive)
    throw new Refusal('too-large', configDriveTooLarge);
}

/** Whether it is JSON that says nothing of the network. A finished image is never changed. */
export const lacksNetworkData = (drive: Json | undefined): drive is JsonObject =>
  isObject(drive) && !(isObject(drive.network_data) && objectsIn(drive.network_data.links).length > 0);

export const withNetworkData = (drive: Json, network_data: JsonObject | undefined): Json =>
  network_data && lacksNetworkData(drive) ? { ...drive, network_data } : drive;
