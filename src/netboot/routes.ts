// What a machine fetches when it boots from the network: a loader, its script, and the ramdisk or its tenant's files.

import { join } from 'node:path';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { messageOf } from '../base/text.ts';
import { splitNonce, withNonce } from '../model/boot-proof.ts';
import type { NetworkStage } from '../model/boot-trail.ts';
import { Refusal } from '../model/errors.ts';
import type { BootFiles } from '../model/instance/boot-source.ts';
import { ownRamdiskFiles, ownRamdiskOf } from '../model/instance/own-ramdisk.ts';
import { tenantBootOf, tenantFilesOf } from '../model/instance/tenant-boot.ts';
import { normalizeMac } from '../model/mac.ts';
import { kernelWordsOf } from '../model/network-boot.ts';
import type { Node } from '../model/node.ts';
import type { App } from '../services/app.ts';
import { type BootTarget, bootTargetOf, noteStage, volumeAdmission } from '../services/network-boots.ts';
import { agentKernelLine, pinWords, stockTlsWord } from '../wire/kernel-line.ts';
import { authorityPath } from '../wire/protocol.ts';
import type { MachineSide } from './files.ts';
import { grubDiskScript, grubKernelScript, grubWaitingScript } from './grub.ts';
import { serveBootFile } from './image-files.ts';
import { loaderPath, loaders, loadersPath, missingLoader } from './loaders.ts';
import {
  type Architecture,
  diskScript,
  entryPath,
  entryScript,
  kernelCommands,
  loopingScript,
  machinesPath,
  shownNonce,
} from './scripts.ts';
import { type Sending, sendFile, sendText } from './send.ts';
import { tenantScript } from './tenant-scripts.ts';

/** Keyed by iPXE's names and ours. iPXE's BIOS build reports i386 on any x86 machine. */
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
const missing = (message = 'There is no such file for this machine.'): Refusal => new Refusal('not-found', message);

interface Visit {
  app: App;
  side: MachineSide;
  /** The service's URL, as boot loaders reach it. */
  url: string;
  mac: string;
  architecture: Architecture;
  errand: BootTarget;
  reply: FastifyReply;
}

const folderOf = ({ url, mac, architecture }: Visit): string =>
  `${url}${machinesPath}/${mac.replaceAll(':', '-')}/${architecture}`;

const volumeRefusals = {
  'wrong nonce': 'This machine does not show the nonce in its asset tag. See driver_info.boot_proof.',
  never:
    'This volume has a password, which is given only in a boot that Wrought starts. Reboot the node through Wrought.',
};

async function tenantScriptFor(
  visit: Visit,
  errand: BootTarget & { kind: 'tenant' },
  forGrub: boolean,
): Promise<string> {
  const { app, url, reply } = visit;
  const files = folderOf(visit);
  const boot = tenantBootOf(errand.node, errand.boots, errand.volumes, app.settings);
  if (forGrub) {
    if (boot.kind === 'kernel') return grubKernelScript(files, 'instance', boot.line);
    throw new Error('The machine runs GRUB, and its node needs iPXE.');
  }
  if (boot.kind !== 'volume' || !boot.volumes.some(({ chap }) => chap)) return tenantScript(boot, files);
  const { method, originalUrl } = reply.request;
  const admission = method === 'GET' ? await volumeAdmission(app, errand.node, splitNonce(originalUrl).nonce) : 'never';
  if (admission === 'always' || admission === 'once') return tenantScript(boot, files, admission === 'once');
  if (admission !== 'ask for nonce') return loopingScript(files, [], volumeRefusals[admission]);
  const withProof = folderOf({ ...visit, url: withNonce(url, shownNonce) });
  return loopingScript(
    files,
    [`chain --replace --autofree ${withProof}/boot.ipxe || goto failed`],
    'Wrought cannot be reached.',
  );
}

/** `ipa-api-url` stays http for Wrought's ramdisk, so that a ramdisk built by an earlier release still works. */
async function agentLineFor({ app: { settings }, side, errand, mac }: Visit): Promise<string> {
  const known = errand.kind === 'agent' ? errand : undefined;
  const proving = (base: string): string => (known?.boot.nonce ? withNonce(base, shownNonce) : base);
  const { url, tlsUrl, operatorsTls } = side.endpoint;
  const { authority } = await side.trust();
  const named = known && ownRamdiskOf(known.node, settings);
  const words = [
    known ? kernelWordsOf(known.node, settings) : settings['pxe.kernel_append_params'],
    `BOOTIF=01-${mac.replaceAll(':', '-')}`,
    authority && pinWords(proving(tlsUrl), authority),
    named && !operatorsTls && stockTlsWord,
  ];
  return agentKernelLine(proving(named ? tlsUrl : url), known?.boot.inspect ?? true, words.filter(Boolean).join(' '));
}

async function scriptFor(visit: Visit, forGrub: boolean): Promise<string> {
  const { architecture, errand } = visit;
  if (errand.kind === 'disk') return forGrub ? grubDiskScript(architecture) : diskScript;
  if (errand.kind === 'tenant') return tenantScriptFor(visit, errand, forGrub);
  const [files, line] = [folderOf(visit), await agentLineFor(visit)];
  return forGrub
    ? grubKernelScript(files, 'agent', line)
    : loopingScript(files, kernelCommands(files, 'agent', line), "Wrought's agent could not be loaded.");
}

/** If the node's settings can't be booted, the script waits for a fix. An HTTP error would make it boot its disk. */
async function serveScript(visit: Visit, forGrub: boolean): Promise<FastifyReply> {
  const { app, errand, mac, reply } = visit;
  if (reply.request.method === 'GET') await noteStage(app, errand, 'script');
  try {
    return sendText(reply, await scriptFor(visit, forGrub));
  } catch (error) {
    const node = 'node' in errand ? errand.node.uuid : undefined;
    app.log.warn({ node, mac, error: messageOf(error) }, 'A machine cannot be given its boot script');
    const problem = 'Wrought cannot boot this node as it is set up. Its log says why.';
    return sendText(reply, forGrub ? grubWaitingScript(problem) : loopingScript(folderOf(visit), [], problem));
  }
}

/** The files that the node names itself. */
function namedFiles({ app, url, errand }: Visit): { node: Node; files: BootFiles } | undefined {
  if (errand.kind === 'tenant') return { node: errand.node, files: tenantFilesOf(errand.node, errand.boots) };
  if (errand.kind !== 'agent') return undefined;
  return { node: errand.node, files: ownRamdiskFiles(errand.node, app.settings, url, errand.boot.inspect) };
}

async function sendMachineFile(visit: Visit, name: string): Promise<Sending> {
  const { app, architecture, errand, reply } = visit;
  const named = namedFiles(visit);
  const source = Object.entries(named?.files ?? {}).find(([each]) => each === name)?.[1];
  if (named && source) {
    const call = { app, node: named.node, name, request: reply.request.raw, response: reply.hijack().raw };
    return (await serveBootFile(call, source)) ? 'sent' : 'not sent';
  }
  if (!ramdiskStages.has(name) || errand.kind === 'disk' || errand.kind === 'tenant') throw missing();
  const path = join(app.dataDir, 'ramdisk', architecture === 'x86_64' ? '' : architecture, name);
  const outcome = await sendFile(reply, path, 'application/octet-stream');
  if (outcome === 'missing' && architecture !== 'x86_64')
    throw missing(`The data folder has no ramdisk/${architecture}/${name}.`);
  return outcome;
}

type MachineFile = { mac: string; architecture: string; name: string };

async function serveMachine(app: App, side: MachineSide, params: MachineFile, reply: FastifyReply): Promise<unknown> {
  const { name } = params;
  const mac = normalizeMac(params.mac.replaceAll('-', ':'));
  const architecture = architectures.get(params.architecture);
  if (!mac || !architecture) throw missing();
  const visit = { app, side, url: side.endpoint.url, mac, architecture, errand: await bootTargetOf(app, mac), reply };
  if (name === 'grub.cfg' || name === 'boot.ipxe') return serveScript(visit, name === 'grub.cfg');
  const outcome = await sendMachineFile(visit, name);
  const stage = ramdiskStages.get(name);
  if (stage && reply.request.method === 'GET' && outcome !== 'not sent') await noteStage(app, visit.errand, stage);
  return outcome === 'missing' ? sendText(reply, standIn) : reply;
}

export function addNetworkBoot(server: FastifyInstance, app: App, side: MachineSide): void {
  const { endpoint, trust } = side;
  const method = ['GET', 'HEAD'];
  server.route({
    method,
    url: authorityPath,
    async handler(_request, reply) {
      const { authority } = await trust();
      if (!authority) throw missing('The service has no authority of its own while machines.url is https.');
      return sendText(reply, authority);
    },
  });
  server.route({ method, url: entryPath, handler: (_request, reply) => sendText(reply, entryScript(endpoint.url)) });
  server.route<{ Params: MachineFile }>({
    method,
    url: `${machinesPath}/:mac/:architecture/:name`,
    handler: (request, reply) => serveMachine(app, side, request.params, reply),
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
