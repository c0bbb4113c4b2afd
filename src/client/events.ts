import type { EventSourceMessage } from 'eventsource-parser';
import type { ActionResult, ActionSummary } from '../model/action.ts';
import type { NodeSummary } from '../model/event.ts';
import type { HostState } from '../model/host.ts';
import type { HistoryEvent } from '../model/resources.ts';
import { ApiError, type CallOptions, type Connection, type Reply } from './connection.ts';
import { delay } from './pause.ts';

interface EventData {
  node: NodeSummary;
  'node-deleted': { uuid: string; name: string | null };
  history: Pick<HistoryEvent, 'uuid' | 'severity' | 'event_type' | 'event' | 'user'> & { name: string | null };
  host: { uuid: string; namespace: string; name: string; state: HostState | 'deleted' };
  action: ActionSummary;
  'action-result': ActionResult & { action_uuid: string };
}

/** Later versions add kinds, so skip those that you don't know. */
export type StreamEvent =
  | {
      [Kind in keyof EventData]: {
        kind: Kind;
        cursor: string;
        created_at: string;
        node_uuid: string | null;
        data: EventData[Kind];
      };
    }[keyof EventData]
  /** `ready`: connected, or connected again. `reset`: connected, but events were missed, so list again. */
  | { kind: 'ready' | 'reset'; cursor: string }
  /** The connection is lost, and is being tried again. */
  | { kind: 'offline'; cursor: string | undefined; message: string };

export interface FollowOptions extends CallOptions {
  /** The cursor of an earlier event or of a listing. By default only new events follow. */
  after?: string;
  /** A name or UUID. */
  node?: string;
  kinds?: readonly string[];
}

export interface EventCalls {
  /** Yields each event once and in order, across lost connections, until the signal fires. A refusal is thrown. */
  follow(options?: FollowOptions): AsyncGenerator<StreamEvent, void>;
}

// The service sends something every 5 s.
const silenceMs = 20_000;

type Frame = { kind: string; cursor: string };

async function* framesOf({ body }: Reply, heard: () => void): AsyncGenerator<Frame> {
  // Loaded late, since every command imports this file.
  const { createParser } = await import('eventsource-parser');
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    heard();
    parser.feed(decoder.decode(part.value, { stream: true }));
    for (const { id, data } of messages.splice(0))
      if (id && data) yield { ...(JSON.parse(data) as { kind: string }), cursor: id };
  }
}

/** Whether trying again later may help. */
const isTransient = (error: unknown): boolean =>
  !(error instanceof ApiError) || error.status === 0 || error.status === 429 || error.status >= 500;

export function eventCalls({ send }: Connection): EventCalls {
  async function* once(options: FollowOptions): AsyncGenerator<Frame> {
    const { after, node, kinds, signal } = options;
    const attempt = new AbortController();
    const stop = (): void => attempt.abort(new Error('The service has gone silent.'));
    let timer = setTimeout(stop, silenceMs);
    const heard = (): void => {
      clearTimeout(timer);
      timer = setTimeout(stop, silenceMs);
    };
    signal?.addEventListener('abort', stop);
    try {
      const reply = await send('GET', '/wrought/v1/events', { query: { after, node, kinds }, signal: attempt.signal });
      yield* framesOf(reply, heard);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
      stop();
    }
  }

  return {
    async *follow(options = {}) {
      const { signal } = options;
      let cursor = options.after;
      for (let failures = 0; !signal?.aborted; await delay(Math.min(5000, 50 * 2 ** failures), signal)) {
        try {
          for await (const frame of once({ ...options, after: cursor })) {
            [cursor, failures] = [frame.cursor, 0];
            if (frame.kind !== 'idle') yield frame as StreamEvent;
          }
        } catch (error) {
          if (signal?.aborted) return;
          if (!isTransient(error)) throw error;
          const message = error instanceof Error ? error.message : String(error);
          if (failures++ === 0) yield { kind: 'offline', cursor, message };
        }
      }
    },
  };
}
