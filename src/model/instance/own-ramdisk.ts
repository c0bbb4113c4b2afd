// A ramdisk that replaces Wrought's own, named by a node's driver_info or by the settings for its architecture.

import { agentKernelLine } from '../../wire/kernel-line.ts';
import { invalid } from '../errors.ts';
import { bootsFromNetwork, kernelWordsOf } from '../network-boot.ts';
import type { Node } from '../node.ts';
import type { Settings } from '../settings/index.ts';
import type { BootFiles } from './boot-source.ts';
import { referenceProblem } from './references.ts';

type Purpose = 'deploy' | 'rescue';
export type OwnRamdisk = { iso: string } | { kernel: string; ramdisk: string };

function urlIn({ driver_info }: Node, key: string, settings: Settings): string | undefined {
  const value = driver_info[key];
  if (value === undefined || value === null || value === '') return undefined;
  const problem = referenceProblem(value, settings);
  if (!problem) return value as string;
  throw invalid(`driver_info.${key} must be ${problem}. Unset it to boot Wrought's own ramdisk.`);
}

/** Network boot has no use for a CD, so it does not read that key. */
export function namedRamdisk(node: Node, purpose: Purpose, settings: Settings): OwnRamdisk | undefined {
  const iso = bootsFromNetwork(node) ? undefined : urlIn(node, `${purpose}_iso`, settings);
  if (iso) return { iso };
  const [kernel, ramdisk] = [urlIn(node, `${purpose}_kernel`, settings), urlIn(node, `${purpose}_ramdisk`, settings)];
  if (kernel && ramdisk) return { kernel, ramdisk };
  if (!kernel && !ramdisk) return undefined;
  throw invalid(`Set both driver_info.${purpose}_kernel and ${purpose}_ramdisk, or neither.`);
}

export function ramdiskByArchitecture({ properties }: Node, settings: Settings): OwnRamdisk | undefined {
  const [kernel, ramdisk] = [
    settings['conductor.deploy_kernel_by_arch'],
    settings['conductor.deploy_ramdisk_by_arch'],
  ].map((urls) => Object.entries(urls).find(([architecture]) => architecture === properties.cpu_arch)?.[1]);
  if (kernel && ramdisk) return { kernel, ramdisk };
  if (!kernel && !ramdisk) return undefined;
  throw invalid(
    "Name this node's cpu_arch in both conductor.deploy_kernel_by_arch and conductor.deploy_ramdisk_by_arch, or in neither.",
  );
}

/** The replacement ramdisk that the node boots in its current state, if any. */
export function ownRamdiskOf(node: Node, settings: Settings): OwnRamdisk | undefined {
  if (node.boot_interface === 'fake') return undefined;
  const rescues = node.provision_state === 'rescuing' || node.provision_state === 'rescue wait';
  return (
    (rescues ? namedRamdisk(node, 'rescue', settings) : undefined) ??
    namedRamdisk(node, 'deploy', settings) ??
    ramdiskByArchitecture(node, settings)
  );
}

/** Empty for Wrought's own ramdisk. `url` is the service's, which a CD must carry on its kernel line. */
export function ownRamdiskFiles(node: Node, settings: Settings, url: string, inspect: boolean): BootFiles {
  const own = ownRamdiskOf(node, settings);
  if (!own) return {};
  if ('iso' in own) return { 'boot.iso': own };
  if (bootsFromNetwork(node)) return { 'agent.kernel': { file: own.kernel }, 'agent.initramfs': { file: own.ramdisk } };
  return {
    'boot.iso': { ...own, forAgent: true, parameters: agentKernelLine(url, inspect, kernelWordsOf(node, settings)) },
  };
}
