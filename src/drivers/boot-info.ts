// Checks the node's fields that every real boot interface needs.

import { proofMethodOf } from '../model/boot-proof.ts';
import { namedRamdisk, ramdiskByArchitecture } from '../model/instance/own-ramdisk.ts';
import { bootsFromNetwork, externalUrlOf, kernelWordsOf } from '../model/network-boot.ts';
import { type Node, wantedBootMode } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import { problemsOf } from './kit/driver-info.ts';

export function bootInfoProblems(node: Node, settings: Settings): string[] {
  const problems = [
    ...problemsOf(() => kernelWordsOf(node, settings)),
    ...problemsOf(() => proofMethodOf(node)),
    ...problemsOf(() => namedRamdisk(node, 'deploy', settings) ?? ramdiskByArchitecture(node, settings)),
    ...problemsOf(() => node.rescue_interface === 'agent' && namedRamdisk(node, 'rescue', settings)),
    ...problemsOf(() => bootsFromNetwork(node) || externalUrlOf(node, settings)),
  ];
  if (['http', 'http-ipxe', 'redfish-https'].includes(node.boot_interface) && wantedBootMode(node) === 'bios')
    problems.push('HTTP boot needs UEFI. Set the capability boot_mode to uefi, or choose another boot_interface.');
  return problems;
}

export const bootProperties = {
  deploy_kernel:
    "The URL or Glance image of a kernel to boot in place of Wrought's ramdisk, with deploy_ramdisk. Optional.",
  deploy_ramdisk: 'The URL of the initramfs for deploy_kernel. Optional.',
  rescue_kernel: 'The same as deploy_kernel, for a rescue. Optional.',
  rescue_ramdisk: 'The URL of the initramfs for rescue_kernel. Optional.',
  boot_proof:
    "How a machine that boots from the network gets its secrets: nonce (in the BMC's asset tag; the default), once, or mac. Optional.",
  kernel_append_params: "More words for the ramdisk's kernel; %default% stands for those of the settings. Optional.",
};

export const cdProperties = {
  deploy_iso: "The URL or Glance image of a CD to boot in place of Wrought's. Optional.",
  rescue_iso: 'The same, for a rescue. Optional.',
  external_http_url: "Where the BMC reaches the service's listener for machines, if not at machines.url. Optional.",
};
