// The network boot of a simulated machine: as much of iPXE as the service's scripts use. There is no DHCP, so the
// machine is told where the first script is.

import type { IncomingMessage } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { sendRequest } from '../base/http-request.ts';
import { parseKernelLine, settingsInKernelLine } from '../wire/kernel-line.ts';
import type { BootSettings } from '../wire/protocol.ts';

async function get(url: string, signal: AbortSignal): Promise<IncomingMessage> {
  const answer = await sendRequest(new URL(url), { signal });
  if (answer.statusCode === 200) return answer;
  answer.destroy();
  throw new Error(`${url} answered ${answer.statusCode}.`);
}

export interface NetworkStart {
  script: string;
  mac: string;
  mode: 'uefi' | 'bios';
  assetTag?: string;
  /** The iPXE command that should fail. */
  failsAt?: 'kernel' | 'initrd';
}

/** What the kernel line tells the agent; undefined when the script leaves the machine to its disks, or to a tenant. */
export async function bootByIpxe(start: NetworkStart, signal: AbortSignal): Promise<BootSettings | undefined> {
  const text = await readText(await get(start.script, signal));
  if (!text.startsWith('#!ipxe\n')) throw new Error(`${start.script} is not an iPXE script.`);
  const lines = text
    .replaceAll('${netX/mac:hexhyp}', start.mac.replaceAll(':', '-'))
    .replaceAll('${buildarch}', start.mode === 'bios' ? 'i386' : 'x86_64')
    .replaceAll('${asset:uristring}', encodeURIComponent(start.assetTag ?? ''))
    .split('\n');
  let kernelLine = new Map<string, string>();
  for (const line of lines) {
    const [command, url = '', ...words] = line.replace(/ \|\|.*| --autofree| --replace/g, '').split(' ');
    if (command === ':failed') throw new Error('The script boots nothing.');
    if (command === 'sanboot') throw new Error('A simulated machine boots no volume, and no CD of a tenant.');
    if (command === start.failsAt) throw new Error(`${url} cannot be reached.`);
    if (command === 'chain') return bootByIpxe({ ...start, script: url }, signal);
    if (command === 'kernel') kernelLine = parseKernelLine(words.join(' '));
    if (command === 'kernel' || command === 'initrd') await finished((await get(url, signal)).resume());
    if (command !== 'boot') continue;
    if (kernelLine.get('initrd') === 'instance.initramfs') return undefined;
    const settings = settingsInKernelLine(kernelLine);
    if (!settings || kernelLine.get('wrought.ramdisk') !== '1')
      throw new Error('The kernel line does not start the agent.');
    return settings;
  }
  return undefined;
}
