import { expect, it, onTestFinished } from 'vitest';
import { createClient } from '../../../src/client/index.ts';
import { launchBrowser, openTab } from '../../support/browser.ts';
import { storeOf } from '../../support/samples.ts';
import { serviceForTest } from '../../support/service.ts';

const size = 10_000;

it(`draws only what is in view of ${size} nodes, and follows them all`, async () => {
  const [service, browser] = await Promise.all([serviceForTest(), launchBrowser()]);
  onTestFinished(() => browser.close());
  const client = createClient({ url: service.url });
  await client.request('POST', '/v1/nodes', { body: { name: 'node-0', driver: 'fake-hardware' } });
  const store = await storeOf(service);
  await store.transaction(async (tx) => {
    const { id: _id, uuid: _uuid, ...model } = (await tx.nodes.find({}))!;
    for (let number = 1; number < size; number++) {
      const extra = { rack: `r${Math.floor(number / 40)}`, unit: number % 40 };
      await tx.nodes.insert({ ...model, name: `node-${number}`, extra });
    }
  });
  await store.close();

  const { page, button, field, link, sees, errors } = await openTab(browser);
  const elements = () => page.locator('main *').count();
  await page.goto(`${service.url}/ui/`);
  await sees('10,000 nodes');
  // The key starts an animation, which a page that is still settling can cut short.
  const showsLast = () => page.keyboard.press('End').then(() => link('node-9999').isVisible());
  await expect.poll(showsLast, { interval: 1000 }).toBe(true);
  expect(await elements()).toBeLessThan(2000);

  await client.request('PUT', '/v1/nodes/node-9999/maintenance', { body: { reason: 'A fan is on order.' } });
  await sees('A fan is on order.');
  await field('Select all').check();
  await sees('10,000 selected');
  await field('Search').fill('r249');
  await sees('40 selected');
  await button('Clear filters').click();

  await button('Racks').click();
  await field('Select r249').scrollIntoViewIfNeeded();
  await page.locator('.tile', { hasText: 'node-9999' }).waitFor();
  expect(await elements()).toBeLessThan(10_000);
  expect(errors).toEqual([]);
});
