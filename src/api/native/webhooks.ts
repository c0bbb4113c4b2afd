import { mask } from '../../base/redact.ts';
import { type Webhook, webhookKinds } from '../../model/webhook.ts';
import { listRecords } from '../../services/lists.ts';
import { createWebhook, testWebhook, viewOfWebhook, webhooks } from '../../services/webhooks.ts';
import { recordName } from '../ironic/names.ts';
import { flag, listOf, oneOf, record, required, textual } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const url = textual('an http:// or https:// address of at most 2048 characters, in full', { format: 'uri' }, (value) =>
  /^https?:\/\/\S+$/i.test(value) && value.length <= 2048 && URL.canParse(value) && !value.includes(mask)
    ? value
    : null,
);
const secret = textual('"whsec_" and then 24 to 64 random bytes in base64', { writeOnly: true }, (value) => {
  const bytes = /^whsec_[A-Za-z\d+/]+={0,2}$/.test(value) ? Buffer.from(value.slice(6), 'base64').length : 0;
  return bytes >= 24 && bytes <= 64 ? value : null;
});
const options = { kinds: listOf(oneOf(webhookKinds), 0, 20), enabled: flag };

const all = '/wrought/v1/webhooks';
const one = '/wrought/v1/webhooks/:webhook';
const [reading, writing] = ['baremetal:webhook:get', 'baremetal:webhook:update'] as const;

export const webhookRoutes: Route[] = [
  route({
    method: 'GET',
    path: all,
    summary: 'List the webhooks, and how their deliveries go',
    policy: reading,
    handle: async ({ app }) => ({ webhooks: (await listRecords<Webhook>(app, 'webhooks')).map(viewOfWebhook) }),
  }),
  route({
    method: 'POST',
    path: all,
    summary: 'Have events posted to an address from now on, signed with a secret',
    policy: writing,
    body: record({ name: required(recordName), url: required(url), secret: required(secret), ...options }),
    status: 201,
    handle: async ({ app, caller, body }) => viewOfWebhook(await createWebhook(app, caller, body)),
    recover: async ({ app, caller }, made) => viewOfWebhook(await webhooks.get(app, caller, made)),
  }),
  route({
    method: 'GET',
    path: one,
    summary: 'Show one webhook',
    policy: reading,
    handle: async ({ app, caller, params }) => viewOfWebhook(await webhooks.get(app, caller, params.webhook)),
  }),
  route({
    method: 'PATCH',
    path: one,
    summary: 'Change the given fields of a webhook; a replaced secret signs too for a day',
    policy: writing,
    body: record({ name: recordName, url, secret, ...options }),
    handle: async ({ app, caller, params, body }) =>
      viewOfWebhook(await webhooks.update(app, caller, params.webhook, { change: () => body })),
  }),
  route({
    method: 'DELETE',
    path: one,
    summary: 'Delete a webhook, with what it has not delivered',
    policy: writing,
    status: 204,
    async handle({ app, caller, params }) {
      await webhooks.delete(app, caller, params.webhook);
    },
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/webhooks/:webhook/test',
    summary: 'Send a signed ping now, and say whether the receiver took it',
    policy: writing,
    handle: ({ app, caller, params }) => testWebhook(app, caller, params.webhook),
  }),
];
