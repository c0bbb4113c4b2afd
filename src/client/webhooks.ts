import type { WebhookFields, WebhookTest, WebhookView } from '../model/webhook.ts';
import { type CallOptions, type Connection, path } from './connection.ts';

/** `webhook` is a name or a UUID. */
export interface WebhookCalls {
  list(options?: CallOptions): Promise<WebhookView[]>;
  create(fields: WebhookFields, options?: CallOptions): Promise<WebhookView>;
  update(webhook: string, fields: Partial<WebhookFields>, options?: CallOptions): Promise<WebhookView>;
  delete(webhook: string, options?: CallOptions): Promise<void>;
  /** Sends a signed ping now. */
  test(webhook: string, options?: CallOptions): Promise<WebhookTest>;
}

export function webhookCalls({ request }: Connection): WebhookCalls {
  return {
    list: async (options) =>
      (await request<{ webhooks: WebhookView[] }>('GET', '/wrought/v1/webhooks', options)).webhooks,
    create: (body, options) => request('POST', '/wrought/v1/webhooks', { ...options, body }),
    update: async (webhook, body, options) =>
      request('PATCH', path`/wrought/v1/webhooks/${webhook}`, { ...options, body }),
    delete: async (webhook, options) => request('DELETE', path`/wrought/v1/webhooks/${webhook}`, options),
    test: async (webhook, options) => request('POST', path`/wrought/v1/webhooks/${webhook}/test`, options),
  };
}
