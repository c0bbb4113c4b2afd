import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { machineForTest, makeManageable, operate } from '../support/lab.ts';
import { freePort } from '../support/ports.ts';
import { executable, openService, type TestService } from '../support/service.ts';

let service: TestService;
beforeAll(async () => {
  service = await openService();
});
afterAll(() => service.close());

async function call(method: string, path: string, body?: object) {
  const headers = { 'x-openstack-ironic-api-version': 'latest' };
  const response = await fetch(`${service.url}${path}`, { method, headers, body: body && JSON.stringify(body) });
  return { status: response.status, text: await response.text() };
}

const ticketFor = async (node: string) =>
  JSON.parse((await call('POST', `/wrought/v1/nodes/${node}/console-tickets`)).text).ticket as string;

async function watch(node: string) {
  const url = `${service.url.replace('http', 'ws')}/wrought/v1/nodes/${node}/console?ticket=${await ticketFor(node)}`;
  const socket = new WebSocket(url);
  const seen = { socket, output: '', ending: '' };
  socket.on('message', (bytes: Buffer, binary) => (seen[binary ? 'output' : 'ending'] += bytes.toString()));
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  return seen;
}

const powerOn = (uuid: string) => call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });

describe('the serial console', () => {
  it.each([
    ['Redfish', {}],
    ['Redfish with TLS', { tls: true }],
    ['IPMI', { bmc: 'ipmi' }],
  ] as const)('shows output to all who watch, and takes typing, over %s', async (_, options) => {
    const uuid = await makeManageable(operate(service.url), await machineForTest(options));
    const first = await watch(uuid);
    await expect
      .poll(async () => (await call('GET', `/v1/nodes/${uuid}/history`)).text)
      .toContain('console was opened');
    await powerOn(uuid);
    await expect.poll(() => first.output + first.ending).toMatch(/^\[simulated machine\] power-on\r\n/);
    const second = await watch(uuid);
    // These would end or suspend ipmitool.
    second.socket.send('one\r~.two\r\x1e.three');
    await expect.poll(() => first.output).toMatch(/one\r\n~\.two\r\n.?\.three/);
    await expect.poll(() => second.output).toBe(first.output);
  });

  it('is reached by `wrought console`', async () => {
    const machine = await machineForTest();
    const uuid = await makeManageable(operate(service.url), machine);
    await powerOn(uuid);
    await expect.poll(() => machine.machine.isOn()).toBe(true);
    const child = spawn(process.execPath, [executable, 'console', machine.node.name, '--url', service.url]);
    onTestFinished(() => void child.kill());
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (bytes) => (output += bytes));
    child.stdin.end('typed');
    await expect.poll(() => output).toMatch(/power-on.*typed/s);
    await machine.bmc.close();
    expect(await once(child, 'close')).toEqual([1, null]);
    expect(output).toContain('The BMC closed the console');
  });

  it('says which key to mend when the BMC refuses', async () => {
    for (const bmc of ['redfish', 'ipmi'] as const) {
      const machine = await machineForTest({ bmc });
      const driver_info = { ...machine.node.driver_info, [`${bmc}_password`]: 'wrong-secret' };
      const seen = await watch(await operate(service.url).enroll(machine, { driver_info }));
      await expect.poll(() => seen.ending).toContain(`driver_info.${bmc}_password`);
      expect(seen.ending).not.toContain('wrong-secret');
    }
  });

  it("refuses a made-up ticket, another node's, and a node with no BMC", async () => {
    const api = operate(service.url);
    const [one, other] = [await api.enroll(await machineForTest()), await api.enroll(await machineForTest())];
    const open = (ticket: string) => call('GET', `/wrought/v1/nodes/${one}/console?ticket=${ticket}`);
    expect((await open('abc')).status).toBe(403);
    expect((await open(await ticketFor(other))).status).toBe(403);
    expect(await open(await ticketFor(one))).toMatchObject({ status: 400, text: expect.stringContaining('WebSocket') });
    await call('POST', '/v1/nodes', { driver: 'fake-hardware', name: 'no-bmc' });
    expect((await call('POST', '/wrought/v1/nodes/no-bmc/console-tickets')).text).toContain('no serial console');
  });

  it('ends when the node is no longer there to be seen', async () => {
    const uuid = await operate(service.url).enroll(await machineForTest());
    const seen = await watch(uuid);
    await call('DELETE', `/v1/nodes/${uuid}`);
    await expect.poll(() => seen.ending).toContain('could not be found');
  });
});

describe('ipmitool-socat', () => {
  async function socatNode(ipmi_terminal_port?: number) {
    const machine = await machineForTest({ bmc: 'ipmi' });
    const driver_info = { ...machine.node.driver_info, ipmi_terminal_port };
    const overrides = { console_interface: 'ipmitool-socat', driver_info };
    const uuid = await makeManageable(operate(service.url), machine, overrides);
    const path = `/v1/nodes/${uuid}/states/console`;
    return { uuid, path, enable: (enabled: boolean) => call('PUT', path, { enabled }) };
  }

  it('listens while it is enabled, also after a restart', async () => {
    const port = await freePort();
    const { uuid, path, enable } = await socatNode(port);
    await powerOn(uuid);
    expect((await enable(true)).status).toBe(202);
    expect(JSON.parse((await call('GET', path)).text)).toEqual({
      console_enabled: true,
      console_info: { type: 'socat', url: `tcp://127.0.0.1:${port}` },
    });
    await service.kill();
    await service.start();
    const dial = async () => {
      const socket = connect(port, '127.0.0.1');
      await once(socket, 'connect');
      return socket;
    };
    await expect.poll(async () => (await dial()).destroy()).toBeDefined();
    const socket = await dial();
    let output = '';
    socket.on('data', (bytes) => (output += bytes.toString())).write('typed');
    await expect.poll(() => output).toContain('typed');
    const closed = once(socket, 'close');
    await enable(false);
    await closed;
    await expect(dial()).rejects.toThrow('ECONNREFUSED');
  });

  it('names a port that is missing or taken', async () => {
    expect((await (await socatNode()).enable(true)).text).toContain('ipmi_terminal_port');
    const port = await freePort();
    const taken = createServer().listen(port, '127.0.0.1');
    onTestFinished(() => void taken.close());
    const { uuid, enable } = await socatNode(port);
    await enable(true);
    expect(JSON.parse((await call('GET', `/v1/nodes/${uuid}`)).text)).toMatchObject({
      console_enabled: false,
      last_error: expect.stringMatching(/EADDRINUSE.*ipmi_terminal_port/),
    });
  });
});
