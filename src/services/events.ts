import { pause } from '../base/clock.ts';
import type { Caller } from '../model/caller.ts';
import type { FleetEvent } from '../model/event.ts';
import { allowed, type PolicyName } from '../model/policy.ts';
import type { App } from './app.ts';
import { whyCredentialEnded } from './credentials.ts';

const pageSize = 500;
const pollMs = 150;

/** The right needed to see an event. Other kinds need the right to see their node. */
const policies: Record<string, PolicyName> = { history: 'baremetal:node:history:get' };

/** The event as this caller may see it, if at all. */
export function eventFor(caller: Caller, event: FleetEvent): FleetEvent | undefined {
  if (!allowed(caller, policies[event.kind] ?? 'baremetal:node:get', event)) return undefined;
  if (event.kind !== 'node' || allowed(caller, 'baremetal:node:get:last_error', event)) return event;
  return { ...event, data: { ...event.data, last_error: null, activity: null } };
}

/** Where a reader starts: at the cursor that it asked for, or else at the end. */
export async function startOfEvents({ store }: App, asked?: string): Promise<{ cursor: string; missed: boolean }> {
  if (asked !== undefined && (await store.events.canResume(asked))) return { cursor: asked, missed: false };
  return { cursor: await store.events.end(), missed: asked !== undefined };
}

/** Pages of the events after `cursor`, empty when nothing happened, until the signal fires or the credential ends. */
export async function* followEvents(
  app: App,
  caller: Caller,
  cursor: string,
  signal: AbortSignal,
): AsyncGenerator<FleetEvent[]> {
  for (let place = cursor; !signal.aborted; ) {
    const page = await app.store.events.after(place, pageSize);
    if (await whyCredentialEnded(app, app.store, caller)) return;
    place = page.at(-1)?.cursor ?? place;
    yield page;
    if (page.length < pageSize) await pause(pollMs, signal);
  }
}
