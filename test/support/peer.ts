// Real Ironic, from its chroot. Guard the tests that use it with lacksPeer().
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sleep } from '../../src/base/clock.ts';
import { packagePath } from '../../src/base/package.ts';
import { freePort } from './ports.ts';

export const peerCommand = packagePath('scripts', 'peer');

/** For `describe.skipIf(lacksPeer())`. `scripts/test --full` installs it. */
export function lacksPeer() {
  if (process.getuid?.() === 0) return false;
  console.warn('Skipped: these tests run Ironic and its clients in a chroot, which needs root.');
  return true;
}

/** `settings` are lines of ironic.conf. */
export async function openPeer(settings = '') {
  const folder = mkdtempSync(join(tmpdir(), 'wrought-peer-'));
  writeFileSync(join(folder, 'extra.conf'), settings);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  // It is several processes, so it gets a group of its own to end them by.
  const child = spawn(peerCommand, ['serve', String(port), folder], { detached: true, stdio: 'ignore' });
  const ended = once(child, 'close');
  const kill = () => child.exitCode === null && child.signalCode === null && process.kill(-child.pid!, 'SIGKILL');
  process.once('exit', kill);

  async function close() {
    process.off('exit', kill);
    kill();
    await ended;
    rmSync(folder, { recursive: true, force: true });
  }

  const hasDrivers = async () => ((await (await fetch(`${url}/v1/drivers`)).json()) as any).drivers.length > 0;
  for (const deadline = Date.now() + 300_000; !(await hasDrivers().catch(() => false)); await sleep(200)) {
    if (child.exitCode === null && Date.now() < deadline) continue;
    await close();
    throw new Error(`Ironic did not start. Has \`${peerCommand} install\` been run?`);
  }
  return { url, folder, close };
}
