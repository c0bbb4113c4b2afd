// Drivers bound straight to a BMC, with no service around them.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, type Server, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { silentLogger } from '../../src/base/log.ts';
import { createDrivers } from '../../src/drivers/index.ts';
import type { Observe } from '../../src/drivers/kit/implementation.ts';
import type { Node } from '../../src/model/node.ts';
import { defaultSettings, type Settings } from '../../src/model/settings/index.ts';

export const noAbort = new AbortController().signal;

/** For `beforeAll`. */
export function openDrivers(settings: Partial<Settings> = {}, observe?: Observe) {
  // Generous by default, since the machine that runs the tests may be slow.
  const all = { ...defaultSettings, 'redfish.connect_timeout': 60, ...settings };
  const drivers = createDrivers({ settings: all, log: silentLogger, observe });
  /** Only the fields that drivers read. */
  const node = (driver: string, driver_info: JsonObject = {}, fields: Partial<Node> = {}) =>
    ({
      uuid: randomUUID(),
      driver,
      driver_info,
      driver_internal_info: {},
      instance_info: {},
      properties: {},
      power_state: null,
      boot_mode: null,
      secure_boot: null,
      ...drivers.resolveInterfaces(driver, fields),
      ...fields,
    }) as Node;
  return {
    ...drivers,
    node,
    redfish: (info: JsonObject, fields?: Partial<Node>) => drivers.bind(node('redfish', info, fields)),
  };
}

/** They log out when the running test ends. */
export function driversForTest(settings?: Partial<Settings>, observe?: Observe) {
  const drivers = openDrivers(settings, observe);
  onTestFinished(() => drivers.close());
  return drivers;
}

/** Listens on a free loopback port until the running test ends. */
export async function listenForTest(server: Server, host = '127.0.0.1'): Promise<number> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return (server.address() as AddressInfo).port;
}

/** The error of a call that must fail. */
export function failureOf(call: Promise<unknown>): Promise<Error> {
  return call.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (error: Error) => error,
  );
}
