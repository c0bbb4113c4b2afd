import { randomUUID } from 'node:crypto';
import { timestamp, toWallTime, wallNow } from '../base/clock.ts';
import { pick } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import type { Caller } from '../model/caller.ts';
import { conflict } from '../model/errors.ts';
import type { Webhook, WebhookFields, WebhookTest, WebhookView } from '../model/webhook.ts';
import type { Transaction } from '../store/store.ts';
import type { App } from './app.ts';
import { defineRecords } from './records.ts';
import { post } from './webhook-post.ts';

const mostWebhooks = 50;
const overlapMs = 86_400_000;

async function requireRoom(tx: Transaction): Promise<void> {
  await tx.exclusive('webhooks');
  if ((await tx.webhooks.count({ enabled: true })) >= mostWebhooks)
    throw conflict(`At most ${mostWebhooks} webhooks can be enabled. Pause or delete one first.`);
}

export const webhooks = defineRecords({
  table: 'webhooks',
  policies: {
    get: 'baremetal:webhook:get',
    list: 'baremetal:webhook:get',
    create: 'baremetal:webhook:update',
    update: 'baremetal:webhook:update',
    delete: 'baremetal:webhook:update',
  },
  async create({ tx }, given) {
    if (given.enabled !== false) await requireRoom(tx);
    return tx.webhooks.insert(given);
  },
  async checkUpdate({ tx }, { secret }, change) {
    if (change.enabled) await requireRoom(tx);
    const overlap =
      change.secret && secret ? { old_secret: secret, old_secret_until: timestamp(wallNow() + overlapMs) } : {};
    // An edit resets the back-off, so that a corrected webhook is tried at once.
    return { ...change, ...overlap, retry_at: null };
  },
});

/** It gets the events from now on. */
export async function createWebhook(app: App, caller: Caller, fields: WebhookFields): Promise<Webhook> {
  return webhooks.create(app, caller, { ...fields, cursor: await app.store.events.end() });
}

/** Sends a ping outside the event log. If it arrives, waiting events are retried at once. */
export async function testWebhook(app: App, caller: Caller, identity: string): Promise<WebhookTest> {
  const hook = await webhooks.open(app.store, caller, identity, 'baremetal:webhook:update');
  const error = await post(hook, `ping_${randomUUID()}`, {
    kind: 'ping',
    created_at: timestamp(),
    node_uuid: null,
    data: {},
  });
  if (!error && hook.retry_at)
    await app.store.transaction((tx) => tx.webhooks.updateWhere({ uuid: hook.uuid }, { retry_at: null }));
  return { ok: error === null, error };
}

/** Chat services keep their secret in the path, so only short words of it are shown. */
function shownUrl(text: string): string {
  if (!URL.canParse(text)) return '';
  const { origin, pathname, search } = new URL(text);
  return (
    origin +
    pathname.replace(/[^/]+/g, (part) => (/^([a-z_.-]{1,15}|v?\d{1,2})$/.test(part) ? part : mask)) +
    (search && `?${mask}`)
  );
}

export function viewOfWebhook(hook: Webhook): WebhookView {
  return {
    ...pick(hook, ['uuid', 'name', 'kinds', 'enabled', 'failures', 'last_error', 'delivered_at', 'created_at']),
    url: shownUrl(hook.url),
    retry_at: hook.retry_at && timestamp(toWallTime(Date.parse(hook.retry_at))),
  };
}
