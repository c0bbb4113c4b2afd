// Plays a recorded BMC, writes included.
//
// The recording is cut at each write. A read gets the answers that followed the last write, in their order, and then the
// last of them again. A write moves on to where the same write was recorded.
import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';
import { isObject, type Json, type JsonObject, objectIn, parseJson } from '../../base/json.ts';
import { type Exchange, type Recording, recordedOrigin, recordingFormat } from '../../base/recording.ts';
import { messageOf } from '../../base/text.ts';

const largestRecording = 256 * 1024 ** 2;

const isExchange = (each: Json): boolean =>
  isObject(each) &&
  typeof each.method === 'string' &&
  typeof each.path === 'string' &&
  (each.status === 0 || (Number.isInteger(each.status) && Number(each.status) >= 200 && Number(each.status) < 600));

export async function readRecording(file: string): Promise<Recording> {
  const bytes = await readFile(file)
    .then((all) => (all[0] === 0x1f ? gunzipSync(all, { maxOutputLength: largestRecording }) : all))
    .catch((error: unknown) => Promise.reject(new Error(`Could not read ${file}: ${messageOf(error)}`)));
  const json = objectIn(parseJson(bytes.toString()));
  const { format, node, checks, stand_ins, exchanges } = json;
  const isWhole = isObject(node) && Array.isArray(checks) && Array.isArray(stand_ins) && Array.isArray(exchanges);
  if (format !== recordingFormat || !isWhole || !exchanges.every(isExchange))
    throw new Error(`${file} is not a recording. Make one with: wrought probe --certify NODE --record FILE`);
  return json as Recording;
}

type Request = Pick<Exchange, 'method' | 'path' | 'body'>;

/** Signing in and out changes nothing on the machine. */
const isWrite = ({ method, path, body }: Request): boolean =>
  method !== 'GET' && method !== 'IPMI read' && !/\/Sessions\b/i.test(path) && !isSignIn(body);

const isSignIn = (body: Json | undefined): boolean => Object.keys(objectIn(body)).join() === 'UserName,Password';

function keyOf({ method, path }: Request): string {
  const [resource, query] = path.split('?');
  return `${method} ${resource}?${new URLSearchParams(query).toString()}`;
}

interface Stretch {
  write: Exchange | undefined;
  reads: Map<string, Exchange[]>;
}

function stretchesOf(exchanges: readonly Exchange[]): Stretch[] {
  let last: Stretch = { write: undefined, reads: new Map() };
  const stretches = [last];
  for (const exchange of exchanges) {
    if (isWrite(exchange)) stretches.push((last = { write: exchange, reads: new Map() }));
    else last.reads.set(keyOf(exchange), [...(last.reads.get(keyOf(exchange)) ?? []), exchange]);
  }
  return stretches;
}

/** Yields undefined for a request that the recording does not have. */
export type Player = (request: Request) => Exchange | undefined;

export function createPlayer({ exchanges, stand_ins }: Recording, origin: string): Player {
  const stretches = stretchesOf(exchanges);
  const standIns = new Set(stand_ins);
  /** What the client sent in place of a stand-in, such as a medium's URL. Answers show it back. */
  const sent = new Map([[recordedOrigin, origin]]);
  const served = new Map<string, number>();
  let at = 0;

  /** Yields the values that differ, or undefined if this is another request. */
  function compare(recorded: Json | undefined, given: Json | undefined): [string, string][] | undefined {
    if (typeof recorded === 'string' && typeof given === 'string' && standIns.has(recorded))
      return /^\w+:/.exec(recorded)?.[0] === /^\w+:/.exec(given)?.[0] ? [[recorded, given]] : undefined;
    if (!recorded || !given || typeof recorded !== 'object' || typeof given !== 'object')
      return recorded === given ? [] : undefined;
    const [one, other] = [recorded as JsonObject, given as JsonObject];
    const parts = Object.keys({ ...one, ...other }).map((key) => compare(one[key], other[key]));
    return parts.includes(undefined) ? undefined : parts.flatMap((part) => part ?? []);
  }

  function write(key: string, body: Json | undefined): Exchange | undefined {
    for (let step = 1; step <= stretches.length; step++) {
      const index = (at + step) % stretches.length;
      const recorded = stretches[index]?.write;
      const values = recorded && keyOf(recorded) === key ? compare(recorded.body, body) : undefined;
      if (!values) continue;
      for (const [standIn, value] of values) sent.set(standIn, value);
      at = index;
      served.clear();
      return recorded;
    }
    return undefined;
  }

  function read(key: string): Exchange | undefined {
    const own = stretches[at]?.reads.get(key);
    const count = served.get(key) ?? 0;
    served.set(key, count + 1);
    if (own) return own[count] ?? own.at(-1);
    const nearest = [...stretches.slice(0, at).reverse(), ...stretches.slice(at)];
    const answers = nearest.flatMap(({ reads }) => reads.get(key)?.at(-1) ?? []);
    return answers.find(({ status }) => status >= 200 && status < 300) ?? answers[0];
  }

  function restored<T>(json: T): T {
    const text = JSON.stringify(json);
    const inText = (all: string, [standIn, value]: [string, string]): string =>
      standIn === recordedOrigin
        ? all.replaceAll(standIn, value)
        : all.replaceAll(JSON.stringify(standIn), () => JSON.stringify(value));
    return JSON.parse([...sent].reduce(inText, text)) as T;
  }

  return (request) => {
    const recorded = isWrite(request) ? write(keyOf(request), request.body) : read(keyOf(request));
    return recorded && restored(recorded);
  };
}
