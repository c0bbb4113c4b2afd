// What a machine fetches when it boots from the network: a loader, its script, and the ramdisk.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { codeOf } from '../base/text.ts';
import { Refusal } from '../model/errors.ts';
import { normalizeMac } from '../model/mac.ts';
import { kernelWordsOf } from '../model/network-boot.ts';
import type { NetworkStage } from '../model/operation.ts';
import type { App } from '../services/app.ts';
import { errandOf, noteStage } from '../services/network-boots.ts';
import type { MachineEndpoint } from './files.ts';
import { grubAgentScript, grubDiskScript } from './grub.ts';
import { loaderPath, loaders, loadersPath, missingLoader } from './loaders.ts';
import { type Architecture, agentScript, diskScript, entryPath, entryScript, machinesPath } from './scripts.ts';

/** By iPXE's names and ours. Its build for BIOS says i386 on any x86 machine. */
const architectures = new Map<string, Architecture>([
  ['i386', 'x86_64'],
  ['x86_64', 'x86_64'],
  ['arm64', 'aarch64'],
  ['aarch64', 'aarch64'],
]);

const ramdiskStages = new Map<string, NetworkStage>([
  ['agent.kernel', 'kernel'],
  ['agent.initramfs', 'ramdisk'],
]);

const standIn = 'This file cannot boot a real machine. Run: wrought ramdisk build\n';
const stalledMs = 300_000;
const missing = (message = 'There is no such file for this machine.'): Refusal => new Refusal('not-found', message);

/** GRUB reads until the connection ends, whatever length it was told. */
const headers = { 'cache-control': 'no-store', connection: 'close' };

const sendText = (reply: FastifyReply, text: string): FastifyReply =>
  reply.headers(headers).type('text/plain').send(text);

async function sendFile(reply: FastifyReply, path: string, type: string): Promise<'sent' | 'not sent' | 'missing'> {
  const file = await open(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (!file) return 'missing';
  try {
    const { size } = await file.stat();
    const response = reply.hijack().raw;
    response.setTimeout(stalledMs, () => response.destroy());
    response.writeHead(200, { ...headers, 'content-type': type, 'content-length': size });
    if (reply.request.method === 'HEAD') {
      response.end();
      return 'not sent';
    }
    const content = file.createReadStream({ autoClose: false, highWaterMark: 512 * 1024 });
    // A client may hang up the moment it has the last byte, which is no failure.
    await pipeline(content, response).catch(() => response.destroy());
    return content.bytesRead === size ? 'sent' : 'not sent';
  } finally {
    await file.close();
  }
}

type MachineFile = { mac: string; architecture: string; name: string };

async function serveMachine(app: App, url: string, params: MachineFile, reply: FastifyReply): Promise<unknown> {
  const mac = normalizeMac(params.mac.replaceAll('-', ':'));
  const architecture = architectures.get(params.architecture);
  if (!mac || !architecture) throw missing();
  const errand = await errandOf(app, mac);
  const isGet = reply.request.method === 'GET';
  const forGrub = params.name === 'grub.cfg';
  if (forGrub || params.name === 'boot.ipxe') {
    if (errand.kind === 'disk') return sendText(reply, forGrub ? grubDiskScript(architecture) : diskScript);
    const known = errand.kind === 'agent' ? errand : undefined;
    const kernelWords = kernelWordsOf(known?.node ?? { driver_info: {} }, app.settings);
    if (isGet) await noteStage(app, errand, 'script');
    const agent = { url, mac, architecture, kernelWords, inspect: known?.boot.inspect ?? true };
    return sendText(reply, forGrub ? grubAgentScript(agent) : agentScript(agent));
  }
  const stage = ramdiskStages.get(params.name);
  if (!stage || errand.kind === 'disk') throw missing();
  const path = join(app.dataDir, 'ramdisk', architecture === 'x86_64' ? '' : architecture, params.name);
  const outcome = await sendFile(reply, path, 'application/octet-stream');
  if (outcome === 'missing' && architecture !== 'x86_64')
    throw missing(`The data folder has no ramdisk/${architecture}/${params.name}.`);
  if (isGet && outcome !== 'not sent') await noteStage(app, errand, stage);
  return outcome === 'missing' ? sendText(reply, standIn) : reply;
}

export function addNetworkBoot(server: FastifyInstance, app: App, endpoint: MachineEndpoint): void {
  const method = ['GET', 'HEAD'];
  server.route({ method, url: entryPath, handler: (_request, reply) => sendText(reply, entryScript(endpoint.url)) });
  server.route<{ Params: MachineFile }>({
    method,
    url: `${machinesPath}/:mac/:architecture/:name`,
    handler: (request, reply) => serveMachine(app, endpoint.url, request.params, reply),
  });
  server.route<{ Params: { name: string } }>({
    method,
    url: `${loadersPath}/:name`,
    async handler(request, reply) {
      const loader = loaders.find(({ file }) => file === request.params.name);
      if (!loader) throw missing();
      const path = await loaderPath(app, endpoint.url, loader);
      // Firmware boots only what has this type.
      if (!path || (await sendFile(reply, path, 'application/efi')) === 'missing') throw missing(missingLoader(loader));
      return reply;
    },
  });
}
