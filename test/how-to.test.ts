// Runs the first block of commands of each how-to, as a reader would paste it, against lab machines.
// Only the example addresses and the BMC's password are replaced.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../src/base/package.ts';
import { run } from '../src/base/spawn.ts';
import { expectRunning, imageForTest, type LabMachine, labForTest, labSettings } from './support/lab.ts';
import { freePort } from './support/ports.ts';
import { executable, folderForTest, serviceForTest } from './support/service.ts';

/** In the order of a machine's life, each with what its commands must print. */
const howTos: Record<string, RegExp> = {
  enrolling: /web-1.*manageable/,
  certifying: /put back +works/,
  inspection: /web-1.*manageable/s,
  'inspection-rules': /CUSTOM_ENOUGH_MEMORY/,
  'bios-raid-firmware': /web-1.*succeeded/,
  steps: /quick-erase/,
  erasing: /disks of web-1 are clean/,
  certificates: /Valid signature/,
  deploying: /web-1.*active/,
  troubleshooting: /sign-in +passed/,
  operations: /today\.db/,
  hosts: /db-1 +provisioned/,
  webhooks: /whsec_/,
};

const sshKey = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl operator\n';
const bmcOf = ({ node }: LabMachine) => node.driver_info as Record<string, string>;

async function receiverForTest(): Promise<string> {
  const port = await freePort();
  const server = createServer((_, response) => response.end()).listen(port, '127.0.0.1');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${port}`;
}

test('the opening commands of the how-tos work', async () => {
  const [service, lab, image, receiver] = await Promise.all([
    serviceForTest({ set: { ...labSettings, 'redfish.job_poll_interval': 0.1 } }),
    labForTest({ machines: 2 }),
    imageForTest(),
    receiverForTest(),
  ]);
  const [web, db] = lab.machines.map(bmcOf);
  const examples = {
    'https://example.com/disk.qcow2': image.url,
    'https://example.com/SHA256SUMS': image.sha256,
    'https://cmdb.example': receiver,
    '://192.0.2.21': `+${db!.redfish_address}`,
    'change-me': db!.redfish_password!,
  };

  const home = folderForTest();
  mkdirSync(join(home, '.ssh'));
  writeFileSync(join(home, '.ssh/id_ed25519.pub'), sshKey);
  const row = ['web-1', web!.redfish_address, web!.redfish_username, web!.redfish_password, 'r12'];
  writeFileSync(join(home, 'rack.csv'), `name,bmc,username,password,rack\n${row.join()}\n`);
  const env = { HOME: home, WROUGHT_URL: service.url, WROUGHT_DATA_DIR: service.dataDir };
  const command = `wrought() { '${process.execPath}' '${executable}' "$@"; }`;

  for (const [name, printed] of Object.entries(howTos)) {
    const page = readFileSync(packagePath('docs', `${name}.md`), 'utf8');
    let block = /^```sh\n([\s\S]*?)^```/m.exec(page)![1]!;
    for (const [example, real] of Object.entries(examples)) block = block.replaceAll(example, real);
    const { stdout, stderr } = await run('bash', ['-ec', `${command}\n${block}`], { cwd: home, env });
    expect(stdout + stderr, `docs/${name}.md`).toMatch(printed);
  }
  for (const machine of lab.machines) await expectRunning(machine, image);
});
