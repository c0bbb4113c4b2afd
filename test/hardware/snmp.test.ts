// PDUs, played by Debian's snmpd: it keeps the integers that it is given, and switches nothing.
import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { TransientError } from '../../src/base/retry.ts';
import { exchange } from '../../src/protocols/snmp/client.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';

const snmpd = '/usr/sbin/snmpd';
const missing = !existsSync(snmpd);
if (missing) console.warn('Skipped: these tests need the package snmpd.');

type Value = [oid: string, value: number];
/** For outlet 3: its state when off and on, and the commands for on and off. */
const makes: Record<string, [Value, number, Value, Value]> = {
  apc: [['318.1.1.4.4.2.1.3.3', 2], 1, ['318.1.1.4.4.2.1.3.3', 1], ['318.1.1.4.4.2.1.3.3', 2]],
  apc_rackpdu: [['318.1.1.12.3.3.1.1.4.3', 2], 1, ['318.1.1.12.3.3.1.1.4.3', 1], ['318.1.1.12.3.3.1.1.4.3', 2]],
  cyberpower: [['3808.1.1.3.3.3.1.1.4.3', 2], 1, ['3808.1.1.3.3.3.1.1.4.3', 1], ['3808.1.1.3.3.3.1.1.4.3', 2]],
  eatonpower: [['534.6.6.7.6.6.1.2.0.3', 0], 1, ['534.6.6.7.6.6.1.4.0.3', 0], ['534.6.6.7.6.6.1.3.0.3', 0]],
  raritan_pdu2: [['13742.6.4.1.2.1.3.1.3', 8], 7, ['13742.6.4.1.2.1.2.1.3', 1], ['13742.6.4.1.2.1.2.1.3', 0]],
  servertech_sentry3: [['1718.3.2.3.1.5.1.1.3', 0], 1, ['1718.3.2.3.1.11.1.1.3', 1], ['1718.3.2.3.1.11.1.1.3', 2]],
  servertech_sentry4: [
    ['1718.4.1.8.5.1.1.1.1.3', 10],
    11,
    ['1718.4.1.8.5.1.2.1.1.3', 1],
    ['1718.4.1.8.5.1.2.1.1.3', 2],
  ],
};

describe.skipIf(missing)('snmp', () => {
  let port: number;
  let stop: () => Promise<void>;
  const object = (oid: string, value?: number) => {
    const credentials = { version: '2c', read: 'looking', write: 'switching' } as const;
    const endpoint = { host: '127.0.0.1', port, credentials, timeoutMs: 500, retries: 120 };
    return exchange(endpoint, `1.3.6.1.4.1.${oid}`, value, noAbort);
  };

  beforeAll(async () => {
    const dir = mkdtempSync(join(tmpdir(), 'wrought-snmp-'));
    const probe = createSocket('udp4');
    await once(probe.bind(0, '127.0.0.1'), 'listening');
    ({ port } = probe.address());
    await once(probe.close(), 'close');
    const oids = new Set(Object.values(makes).flatMap(([state, , on, off]) => [state[0], on[0], off[0]]));
    const lines = [
      'rocommunity looking 127.0.0.1',
      'rwcommunity switching 127.0.0.1',
      'createUser signed MD5 planted-auth',
      'createUser sealed SHA-256 planted-auth AES planted-priv',
      'rwuser signed auth',
      'rwuser sealed priv',
      ...[...oids].map((oid) => `override -rw .1.3.6.1.4.1.${oid} integer 99`),
    ];
    writeFileSync(join(dir, 'pdu.conf'), `${lines.join('\n')}\n`);
    const agent = spawn(
      snmpd,
      ['-f', '-C', '-c', join(dir, 'pdu.conf'), '-I', '-smux', '-Le', `udp:127.0.0.1:${port}`],
      {
        env: { SNMP_PERSISTENT_DIR: dir, MIBS: '' },
        stdio: 'ignore',
      },
    );
    const ended = once(agent, 'exit');
    stop = async () => {
      agent.kill('SIGKILL');
      await ended;
      rmSync(dir, { recursive: true, force: true });
    };
    await object(makes.apc![0][0]);
  });
  afterAll(() => stop());

  function outlet(info: JsonObject, retries = 60) {
    const drivers = driversForTest({ 'snmp.reboot_delay': 0, 'snmp.udp_transport_retries': retries });
    const place = { snmp_driver: 'apc', snmp_address: '127.0.0.1', snmp_port: port, snmp_outlet: 3 };
    const communities = { snmp_community_read: 'looking', snmp_community_write: 'switching' };
    return drivers.bind(drivers.node('snmp', { ...place, ...communities, ...info })).power;
  }

  test.each(Object.keys(makes))('%s is read and switched', async (snmp_driver) => {
    const [[state, off], on, onCommand, offCommand] = makes[snmp_driver]!;
    const power = outlet({ snmp_driver });
    expect(await power.read(noAbort)).toBe('unknown');
    await object(state, off);
    expect(await power.read(noAbort)).toBe('power off');
    await power.request('power on', 'hard', noAbort);
    expect(await object(onCommand[0])).toBe(onCommand[1]);
    await object(state, on);
    expect(await power.read(noAbort)).toBe('power on');
    expect(await object(offCommand[0])).not.toBe(offCommand[1]);
    await power.request('power off', 'hard', noAbort);
    expect(await object(offCommand[0])).toBe(offCommand[1]);
  });

  const signed = { snmp_version: '3', snmp_user: 'signed', snmp_auth_key: 'planted-auth' };
  const sealed = { ...signed, snmp_user: 'sealed', snmp_auth_protocol: 'sha256', snmp_priv_protocol: 'aes' };

  test.each([{ snmp_version: '2c' }, signed, { ...sealed, snmp_priv_key: 'planted-priv' }])(
    '%j works',
    async (info) => {
      const power = outlet(info);
      for (const state of ['power on', 'power off'] as const) {
        await power.request(state, 'hard', noAbort);
        expect(await power.read(noAbort)).toBe(state);
      }
    },
  );

  test.each([
    [{ snmp_outlet: 4 }, 'snmp_driver and snmp_outlet'],
    [{ snmp_outlet: 4, snmp_version: '2c' }, 'snmp_driver and snmp_outlet'],
    [{ snmp_community_write: 'looking', snmp_version: '2c' }, 'may write'],
    [{ ...signed, snmp_auth_key: 'planted-wrong' }, 'the user and keys'],
  ])('%j says what to check', async (info, advice) => {
    await object(...makes.apc![0]);
    const { message } = await failureOf(outlet(info).request('power on', 'hard', noAbort));
    expect(message).toContain(advice);
    expect(message).not.toContain('planted');
  });

  test('a wrong community is silence, which may pass and can be aborted', async () => {
    const wrong = { snmp_community_read: 'wrong' };
    expect(await failureOf(outlet(wrong, 0).read(noAbort))).toBeInstanceOf(TransientError);
    await expect(outlet(wrong).read(AbortSignal.timeout(50))).rejects.toThrow('aborted');
  });
});
