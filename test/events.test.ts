import { expect, onTestFinished, test } from 'vitest';
import { fakeNode } from './support/fakes.ts';
import { operate } from './support/lab.ts';
import { serviceForTest, wrought } from './support/service.ts';

async function follow(url: string, headers = {}, query = '') {
  const reading = new AbortController();
  onTestFinished(() => reading.abort());
  const response = await fetch(`${url}/wrought/v1/events${query}`, { headers, signal: reading.signal });
  let text = '';
  void (async () => {
    for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) text += chunk;
  })().catch(() => {});
  const events = () =>
    [...text.matchAll(/event: .*\n(?:retry: 500\n)?id: (.*)\ndata: (.*)\n\n/g)].map(([, id, data]) => ({
      id,
      ...JSON.parse(data!),
    }));
  const states = () => [
    ...new Set(events().flatMap(({ kind, data }) => (kind === 'node' ? data.provision_state : []))),
  ];
  return { events, states, text: () => text };
}

test('a reader resumes after a restart where it left off, and is told when it cannot', async () => {
  const service = await serviceForTest();
  const api = operate(service.url);
  const first = await follow(service.url);
  const uuid = await fakeNode(api, ['manage']);
  await expect.poll(first.states).toEqual(['enroll', 'verifying', 'manageable']);
  await service.kill();
  await service.start();
  await api.drive(uuid, 'provide');
  await api.call('DELETE', `/v1/nodes/${uuid}`);
  const second = await follow(service.url, { 'Last-Event-ID': first.events().at(-1).id });
  await expect
    .poll(() => second.events().map(({ kind }) => kind))
    .toEqual(['ready', 'node', 'history', 'node-deleted']);
  const lost = await follow(service.url, {}, '?after=7-99999');
  await expect.poll(() => lost.events()[0]?.kind).toBe('reset');
});

test('a lessee sees its own nodes, without their errors or history', async () => {
  const service = await serviceForTest({ set: { auth_strategy: 'token' } });
  const signIn = async (...flags: string[]) => ({
    'X-Auth-Token': (
      await wrought(['token', 'create', '--role', 'admin', ...flags, ...service.dataFlags])
    ).stdout.trim(),
  });
  const api = operate(service.url, { headers: await signIn() });
  const tenant = await follow(service.url, await signIn('--project', 'ours'));
  const hidden = await fakeNode(api, ['manage'], { owner: 'theirs' });
  const leased = await fakeNode(api, ['manage'], { lessee: 'ours' });
  await api.start(leased, 'clean', { clean_steps: [{ interface: 'deploy', step: 'hold' }] });
  await api.settled(leased);
  await api.start(leased, 'abort');
  await expect.poll(tenant.states).toContain('clean failed');
  expect(tenant.text()).not.toMatch(new RegExp(`${hidden}|aborted|Held|history`));
});

test("a node's operations show each step with its outcome and times", async () => {
  const api = operate((await serviceForTest()).url);
  const uuid = await fakeNode(api, ['manage']);
  const steps = ['power_on', 'hold', 'power_off'].map((step) => ({ interface: 'power', step }));
  await api.start(uuid, 'clean', { clean_steps: steps });
  await api.settled(uuid);
  const ended = { started_at: expect.any(String), ended_at: expect.any(String) };
  expect(await api.call('GET', `/wrought/v1/nodes/${uuid}/operations`)).toMatchObject({
    operations: [
      {
        verb: 'clean',
        status: 'running',
        steps: [
          { id: 'power.power_on', status: 'done', ...ended },
          { status: 'running', ended_at: null },
          { status: 'pending' },
        ],
      },
      { verb: 'manage', status: 'succeeded', steps: [{ id: 'core.verify', status: 'done' }] },
    ],
  });
});
