// One request to the emulated BMC and its reply, as plain data.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { gzipSync } from 'node:zlib';
import { isObject, type JsonObject, parseJson } from '../../base/json.ts';

export interface BmcRequest {
  method: string;
  /** Without a trailing slash. */
  path: string;
  endsInSlash?: boolean;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  /** Missing when the request had none. */
  body?: JsonObject;
  /** A body that is a file or a form. */
  upload?: Buffer;
}

export interface BmcReply {
  status: number;
  headers?: Record<string, string>;
  body?: JsonObject;
}

export const noContent: BmcReply = { status: 204 };
/** No reply at all: the connection is dropped. */
export const hangUp: BmcReply = { status: 0 };

/** An error in Redfish's form. `id` is a message of the Base registry. */
export function problem(status: number, id: string, message: string): BmcReply {
  const code = `Base.1.8.${id}`;
  return {
    status,
    body: { error: { code, message, '@Message.ExtendedInfo': [{ MessageId: code, Message: message }] } },
  };
}

export const largestBody = 1024 * 1024;

/** Returns an error reply if the request cannot be parsed. */
export async function readRequest(incoming: IncomingMessage): Promise<BmcRequest | BmcReply> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= largestBody) chunks.push(chunk);
  }
  if (size > largestBody) return problem(413, 'PayloadTooLarge', `A body may have at most ${largestBody} bytes.`);

  const [path = '', query] = (incoming.url ?? '').split('?');
  const request = {
    method: incoming.method ?? 'GET',
    path: path.endsWith('/') ? path.slice(0, -1) : path,
    endsInSlash: path.endsWith('/'),
    query: new URLSearchParams(query),
    headers: incoming.headers,
  };
  if (size === 0) return request;
  if (/^(multipart|application\/octet)/.test(incoming.headers['content-type'] ?? ''))
    return { ...request, upload: Buffer.concat(chunks) };
  const body = parseJson(Buffer.concat(chunks).toString());
  return isObject(body) ? { ...request, body } : problem(400, 'MalformedJSON', 'The body must be a JSON object.');
}

export function sendReply(response: ServerResponse, { status, headers, body }: BmcReply): void {
  if (status === hangUp.status) return void response.destroy();
  response.statusCode = status;
  const all = { 'OData-Version': '4.0', ...(body && { 'Content-Type': 'application/json' }), ...headers };
  for (const [name, value] of Object.entries(all)) response.setHeader(name, value);
  const text = body && JSON.stringify(body);
  response.end(text && headers?.['Content-Encoding'] === 'gzip' ? gzipSync(text) : text);
}
