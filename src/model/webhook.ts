import type { Stored } from './stored.ts';

/** The kinds of event that a webhook can ask for. */
export const webhookKinds = ['node', 'node-deleted', 'history', 'host', 'action', 'action-result'] as const;

/** An address to which events are posted, in order, each at least once. */
export interface Webhook extends Stored {
  name: string;
  url: string;
  /** Empty is every kind, also those of later versions. */
  kinds: string[];
  /** Events wait while it is false. */
  enabled: boolean;
  secret: string;
  /** After the secret is changed, the old one also signs, until old_secret_until. */
  old_secret: string | null;
  old_secret_until: string | null;
  /** The last event that was delivered, or passed over. */
  cursor: string;
  /** Failed tries since the last success. */
  failures: number;
  last_error: string | null;
  /** Stored on the steady clock, and shown on the wall clock. */
  retry_at: string | null;
  delivered_at: string | null;
}

/** What the API shows. In `url`, whatever may be a secret is masked. */
export type WebhookView = Pick<
  Webhook,
  'uuid' | 'name' | 'url' | 'kinds' | 'enabled' | 'failures' | 'last_error' | 'retry_at' | 'delivered_at' | 'created_at'
>;

/** The secret is `whsec_` and 24 to 64 random bytes in base64. The caller makes it, since no answer holds one. */
export type WebhookFields = Pick<Webhook, 'name' | 'url' | 'secret'> & Partial<Pick<Webhook, 'kinds' | 'enabled'>>;

/** The answer to a test: `error` is null if the receiver took the ping. */
export type WebhookTest = { ok: boolean; error: string | null };
