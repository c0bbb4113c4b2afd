// The event stream, as server-sent events.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { encode } from 'eventsource-encoder';
import { realTimeout, steadyNow } from '../../base/clock.ts';
import { messageOf } from '../../base/text.ts';
import { Refusal } from '../../model/errors.ts';
import type { FleetEvent } from '../../model/event.ts';
import { eventFor, followEvents, startOfEvents } from '../../services/events.ts';
import { nodes } from '../../services/nodes.ts';
import { commaList, flag, text } from '../kit/kinds.ts';
import { type Call, type Route, route } from '../kit/route.ts';

const mostStreams = 200;
// Streams end after this, and readers reconnect with their cursor. So an expired OIDC token stops working here too.
const lifetimeMs = 60_000;
const keepAliveMs = 5000;
const reconnectMs = 500;

let streams = 0;

const frame = (event: string, id: string, data: object, retry?: number): string =>
  encode({ event, id, retry, data: JSON.stringify(data) });

async function send(
  call: Call<string, { follow?: boolean }>,
  response: ServerResponse,
  cursor: string,
  wanted: (event: FleetEvent) => boolean,
): Promise<void> {
  const ended = new AbortController();
  const timer = realTimeout(() => ended.abort(), lifetimeMs);
  response.on('close', () => ended.abort());
  let [place, wroteAt] = [cursor, steadyNow()];
  try {
    for await (const page of followEvents(call.app, call.caller, cursor, ended.signal)) {
      if (page.length === 0 && call.query.follow === false) return;
      place = page.at(-1)?.cursor ?? place;
      const seen = page.filter(wanted).flatMap((event) => eventFor(call.caller, event) ?? []);
      const frames = seen.map(({ kind, cursor: id, created_at, node_uuid, data }) =>
        frame(kind, id, { kind, created_at, node_uuid, data }),
      );
      if (frames.length === 0 && steadyNow() - wroteAt < keepAliveMs) continue;
      wroteAt = steadyNow();
      if (!response.write(frames.join('') || frame('idle', place, { kind: 'idle' })))
        await once(response, 'drain', { signal: ended.signal });
    }
  } catch (error) {
    if (!ended.signal.aborted)
      call.app.log.warn({ request: call.request.id }, `An event stream ended: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
    response.end();
  }
}

export const eventRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/events',
    summary:
      'Follow what happens, as server-sent events; `after` or Last-Event-ID resumes, and follow=false ends at the newest',
    policy: 'baremetal:node:list',
    query: { after: text(40), node: text(), kinds: commaList(text(40)), follow: flag },
    async handle(call) {
      const { app, caller, query, request, reply } = call;
      const node = query.node === undefined ? undefined : await nodes.get(app, caller, query.node);
      const asked = request.headers['last-event-id']?.toString() ?? query.after;
      const { cursor, missed } = await startOfEvents(app, asked);
      if (streams >= mostStreams)
        throw new Refusal('rate-limited', `At most ${mostStreams} event streams can be open at once.`, {
          retryAfterSeconds: 5,
        });
      const response = reply.hijack().raw;
      response.writeHead(200, {
        'content-type': 'text/event-stream',
        'cache-control': 'no-store',
        'x-accel-buffering': 'no',
      });
      // `reset` tells the reader that it has missed events, and must list what it shows again.
      const opening = missed ? 'reset' : 'ready';
      response.write(frame(opening, cursor, { kind: opening }, reconnectMs));
      if (request.method === 'HEAD') return void response.end();
      const wanted = ({ kind, node_uuid }: FleetEvent): boolean =>
        (!node || node_uuid === node.uuid) && (query.kinds?.includes(kind) ?? true);
      streams++;
      await send(call, response, cursor, wanted).finally(() => streams--);
    },
  }),
];
