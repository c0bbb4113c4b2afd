import { expect, test } from 'vitest';
import { ipmiErrorOf } from './errors.ts';

const noSession = (line: string) => `${line}\nError: Unable to establish IPMI v2 / RMCP+ session\n`;
const noOldSession = (line: string) => `${line}\nError: Unable to establish LAN session\n`;
const raw = (code: string) =>
  `Error response 0xc1 from Get PICMG Properities\nUnable to send RAW command (channel=0x0 netfn=0x0 lun=0x0 cmd=0x1${code}\n`;

test.each([
  [noSession('Get Auth Capabilities error'), 'silent', 'session'],
  [noSession('Get Auth Capabilities error: Node busy'), 'busy', 'session'],
  [noSession('Using best available cipher suite 17'), 'silent', 'offer'],
  [noSession('> Error: no response from RAKP 1 message'), 'silent', 'session'],
  [noSession('> Error: no response from RAKP 1 message\n> RAKP 2 HMAC is invalid'), 'sign-in', 'session'],
  [noSession('RAKP 2 message indicates an error : unauthorized name'), 'sign-in', 'session'],
  [noSession('RAKP 2 message indicates an error : insufficient resources for role'), 'busy', 'session'],
  [noSession('RAKP 2 message indicates an error : unauthorized role requested'), 'privilege', 'session'],
  [noSession('RAKP 2 message indicates an error : illegal parameter'), 'cipher', 'offer'],
  [noSession('Set Session Privilege Level to ADMINISTRATOR failed'), 'silent', 'session'],
  [noSession('Set Session Privilege Level to ADMINISTRATOR failed: Node busy'), 'busy', 'session'],
  [noSession('Set Session Privilege Level to ADMINISTRATOR failed: Unknown (0x80)'), 'privilege', 'session'],
  [noSession('This BMC does not support IPMI v2 / RMCP+'), 'version', 'session'],
  [noOldSession('Get Session Challenge command failed'), 'silent', 'session'],
  [noOldSession('Activate Session command failed'), 'sign-in', 'activation'],
  [noOldSession('Activate Session error:\tNo slot available for given user - limit reached'), 'busy', 'session'],
  [noOldSession('Activate Session error:\tRequested privilege level exceeds limit'), 'privilege', 'session'],
  [raw(')'), 'silent', 'request'],
  [raw(' rsp=0xc0): Node busy'), 'busy', 'request'],
  [raw(' rsp=0xd4): Insufficient privilege level'), 'privilege', 'request'],
  [raw(' rsp=0xc1): Invalid command'), 'unsupported', 'request'],
  [raw(' rsp=0xcc): Invalid data field in request'), 'refused', 'request'],
])('%j is %s, at the stage %s', (stderr, problem, stage) => {
  expect(ipmiErrorOf({ host: 'bmc', port: 623 }, stderr)).toMatchObject({ problem, stage });
});
