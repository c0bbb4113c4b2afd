// Wrong driver_info, and BMCs that answer what they should not.
import { X509Certificate } from 'node:crypto';
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { TransientError } from '../../src/base/retry.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import { driversForTest, failureOf, listenForTest, noAbort } from '../support/drivers.ts';
import { machineForTest } from '../support/lab.ts';
import { freePort } from '../support/ports.ts';

const readPower = (info: JsonObject, settings = {}) => driversForTest(settings).redfish(info).power.read(noAbort);
const serve = async (listener: RequestListener) => `http://127.0.0.1:${await listenForTest(createServer(listener))}`;
const hasIpv6 = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === '::1'));

async function expectFinal(call: Promise<unknown>, message: RegExp) {
  const error = await failureOf(call);
  expect(error.message).toMatch(message);
  expect(error).not.toBeInstanceOf(TransientError);
}

async function expectPassing(call: Promise<unknown>, message: RegExp) {
  const error = await failureOf(call);
  expect(error.message).toMatch(message);
  expect(error).toBeInstanceOf(TransientError);
}

describe('addresses', () => {
  test('every spelling of the address and the system works', async () => {
    const { bmc, node } = await machineForTest({ tls: true });
    const { host } = new URL(bmc.url);
    const spellings = [
      ...[host, `${bmc.url}/`, `${bmc.url}/redfish/v1`, `${bmc.url}${bmc.systemPath}`, `${host}${bmc.systemPath}/`].map(
        (redfish_address) => ({ redfish_address, redfish_system_id: null }),
      ),
      ...['', '/redfish/v1/', '/', '1', 1, 'redfish/v1/Systems/1', `${bmc.systemPath}/`, bmc.url + bmc.systemPath].map(
        (redfish_system_id) => ({ redfish_system_id }),
      ),
    ];
    const drivers = driversForTest();
    for (const spelling of spellings) {
      const { management } = drivers.redfish({ ...node.driver_info, ...spelling });
      expect(await management.identify!(noAbort), JSON.stringify(spelling)).toMatchObject({
        system: '/redfish/v1/systems/1',
      });
    }
    expect(bmc.sessions.opened).toBe(1);
  });

  test.skipIf(!hasIpv6)('IPv6', async () => {
    const { bmc, node } = await machineForTest({ tls: true });
    const relay = createTcpServer((socket) => {
      const onward = connect(Number(new URL(bmc.url).port), '127.0.0.1').on('error', () => {});
      socket.pipe(onward).pipe(socket);
    });
    const info = { ...node.driver_info, redfish_address: `https://[::1]:${await listenForTest(relay, '::1')}` };
    expect(await readPower({ ...info, redfish_verify_ca: false })).toBe('power off');
    await expectFinal(readPower(info), /made for another name or address/);
  });

  test.each([
    '/redfish/v1/Systems/2',
    '/redfish/v1/Chassis/1',
    '/redfish/v1/Systems',
    '/redfish/v1/Managers/1',
    'Self',
  ])('the system %s is refused, with the real ones', async (redfish_system_id) => {
    const { node } = await machineForTest();
    await expectFinal(
      readPower({ ...node.driver_info, redfish_system_id }),
      /has no system .* are: \/redfish\/v1\/Systems\/1\. .*redfish_system_id/,
    );
  });

  test('a closed port', async () => {
    await expectPassing(
      readPower({ redfish_address: `127.0.0.1:${await freePort()}` }),
      /connection was refused.*redfish_address/,
    );
  });

  test.each([
    ['http', /did not answer GET.*redfish_address/],
    ['https', /no TLS handshake.*redfish_address/],
  ])('a port that stays silent, by %s', async (scheme, message) => {
    const redfish_address = `${scheme}://127.0.0.1:${await listenForTest(createTcpServer())}`;
    await expectPassing(
      readPower(
        { redfish_address },
        { 'redfish.connect_timeout': 1, 'redfish.read_timeout': scheme === 'http' ? 1 : 60 },
      ),
      message,
    );
  });

  test('a web server that is no BMC is not given the password', async () => {
    const seen: string[] = [];
    const redfish_address = await serve((request, response) => {
      seen.push(`${request.method} ${request.headers.authorization}`);
      response.end('<html>It works</html>');
    });
    await expectFinal(
      readPower({ redfish_address, redfish_username: 'u', redfish_password: 'p' }),
      /no Redfish service.*redfish_address/,
    );
    expect(seen).toEqual(['GET undefined']);
  });
});

describe('TLS', () => {
  test('https to a plain port is no downgrade', async () => {
    const { bmc, node } = await machineForTest();
    await expectFinal(
      readPower({ ...node.driver_info, redfish_address: bmc.url.replace('http', 'https') }),
      /This port is not TLS.*redfish_address/,
    );
    expect(bmc.requests).toEqual([]);
  });

  test('http to a TLS port says so', async () => {
    const { bmc } = await machineForTest({ tls: true });
    const call = readPower({ redfish_address: bmc.url.replace('https', 'http') }, { 'redfish.connection_attempts': 1 });
    await expect(call).rejects.toThrow('must begin with https://');
  });

  test('a certificate is verified unless driver_info or the settings say how to trust it', async () => {
    const { bmc, node } = await machineForTest({ tls: true });
    const { redfish_verify_ca, ...info } = node.driver_info;
    const file = redfish_verify_ca as string;
    const { fingerprint256 } = new X509Certificate(readFileSync(file));
    const shown = fingerprint256.replaceAll(':', '').toLowerCase();
    const stranger = (await machineForTest({ tls: true })).node.driver_info.redfish_verify_ca;

    await expectFinal(readPower(info), new RegExp(`self-signed.*${shown}.*redfish_verify_ca.*redfish_fingerprint`));
    await expectFinal(
      readPower({ ...info, redfish_verify_ca: 'True' }, { 'redfish.verify_ca': 'false' }),
      /not trusted/,
    );
    await expectFinal(readPower({ ...info, redfish_verify_ca: stranger }), /not trusted/);
    await expectFinal(
      readPower({ ...info, redfish_verify_ca: `${file}.gone` }),
      /No PEM certificate.*redfish_verify_ca/,
    );
    await expectFinal(
      readPower({ ...info, redfish_verify_ca: false, redfish_fingerprint: '0'.repeat(64) }),
      /not the pinned one/,
    );
    expect(bmc.requests).toEqual([]);

    const folder = join(dirname(file), 'authorities');
    mkdirSync(folder);
    copyFileSync(file, join(folder, 'site.pem'));
    for (const trust of [file, folder, false, 'False'])
      expect(await readPower({ ...info, redfish_verify_ca: trust })).toBe('power off');
    for (const pin of [shown, fingerprint256])
      expect(await readPower({ ...info, redfish_fingerprint: pin })).toBe('power off');
    expect(await readPower({ ...info, redfish_verify_ca: true }, { 'redfish.verify_ca': file })).toBe('power off');
  });
});

describe('sign-in', () => {
  test.each([
    [
      { redfish_password: 'planted-secret', redfish_auth_type: 'session' },
      /refused the sign-in of "admin" with this password/,
    ],
    [
      { redfish_password: 'planted-secret', redfish_auth_type: 'basic' },
      /refused the sign-in of "admin" with this password/,
    ],
    [{ redfish_password: null, redfish_auth_type: 'session' }, /refused the sign-in of "admin" without a password/],
    [{ redfish_username: null, redfish_password: null }, /asks for a user name and password/],
  ])('%j is tried once', async (change, message) => {
    const { bmc, node } = await machineForTest();
    const error = await failureOf(readPower({ ...node.driver_info, ...change }));
    expect(error.message).toMatch(message);
    expect(error.message).toContain('driver_info.redfish_password');
    expect(error.message).not.toContain('planted-secret');
    expect(error).not.toBeInstanceOf(TransientError);
    expect(bmc.requests).toHaveLength(2);
  });

  test('an error that quotes the secrets does not pass them on', async () => {
    const { bmc, node } = await machineForTest();
    bmc.faults.intercept = (request, pass) =>
      request.path === paths.insertMedia
        ? problem(
            400,
            'GeneralError',
            `Bad: ${request.body?.Image as string} ${bmc.account.password} ${request.headers['x-auth-token'] as string}\n\0`,
          )
        : pass(request);
    const call = driversForTest()
      .redfish(node.driver_info)
      .boot.prepare('http://127.0.0.1:1/secret/boot.iso', false, noAbort);
    await expect(call).rejects.toThrow('HTTP 400: Bad: ****** ****** ******. Check');
  });
});

describe('answers', () => {
  test.each(['redirect', 'sessions link', 'action link', 'system id'])(
    'a %s to another port is not followed',
    async (kind) => {
      const { bmc, node } = await machineForTest();
      let visits = 0;
      const other = await serve((_request, response) => response.end(`${visits++}`));
      const moved = { 'sessions link': paths.sessions, 'action link': paths.reset }[kind];
      bmc.faults.intercept = async (request, pass) => {
        if (kind === 'redirect' && request.path === paths.system)
          return { status: 307, headers: { Location: other + request.path } };
        const reply = await pass(request);
        return moved && reply.body
          ? { ...reply, body: JSON.parse(JSON.stringify(reply.body).replace(`"${moved}"`, `"${other}${moved}"`)) }
          : reply;
      };
      const info = {
        ...node.driver_info,
        ...(kind === 'system id' && { redfish_system_id: other.replace('http:', '') + paths.system }),
      };
      await expectFinal(
        driversForTest().redfish(info).power.request('power on', 'hard', noAbort),
        /never go to another origin/,
      );
      expect(visits).toBe(0);
    },
  );

  test('a redirect within the BMC is followed, but not for ever', async () => {
    const { bmc, node } = await machineForTest();
    const moves: Record<string, string> = { '/old': paths.system, '/loop': '/loop' };
    bmc.faults.intercept = (request, pass) =>
      moves[request.path] ? { status: 308, headers: { Location: moves[request.path]! } } : pass(request);
    expect(await readPower({ ...node.driver_info, redfish_system_id: '/old' })).toBe('power off');
    await expectFinal(readPower({ ...node.driver_info, redfish_system_id: '/loop' }), /more than 5 times/);
  });

  test('an endless answer, and one that unpacks to too much', async () => {
    const endless = await serve((_request, response) => {
      const pour = () => response.write(Buffer.alloc(1 << 20, ' '), (error) => error || pour());
      pour();
    });
    const packed = gzipSync(Buffer.alloc(9 << 20, ' '));
    const bomb = await serve((_request, response) => response.setHeader('Content-Encoding', 'gzip').end(packed));
    for (const redfish_address of [endless, bomb])
      await expectFinal(readPower({ redfish_address }), /larger than 8 MiB/);
  });

  test('an answer that never ends', async () => {
    const redfish_address = await serve((_request, response) => response.write('{'));
    await expectPassing(readPower({ redfish_address }, { 'redfish.read_timeout': 1 }), /within 1 s/);
  });

  test('a BMC that failed is used again when it is back', async () => {
    const { bmc, node } = await machineForTest();
    const { power } = driversForTest({ 'redfish.connection_attempts': 2 }).redfish(node.driver_info);
    for (const condition of ['dead', 'failing', 'dead'] as const) {
      bmc.faults.condition = condition;
      await expectPassing(power.read(noAbort), /dropped the connection|HTTP 503/);
      bmc.faults.condition = undefined;
      expect(await power.read(noAbort)).toBe('power off');
    }
  });
});
