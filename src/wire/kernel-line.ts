// The kernel's command line, as the ramdisk expects it and as GRUB must be given it.
import type { BootSettings } from './protocol.ts';

/** The agent touches no block device without `wrought.ramdisk=1`. Disks are scanned before it looks for them. */
export const ramdiskKernelArgs =
  'wrought.ramdisk=1 console=tty0 console=ttyS0,115200 quiet nomodeset panic=30 scsi_mod.scan=sync';

/** The last of two words with one name counts, so the service's address comes after the operator's words. */
export function agentKernelLine(url: string, inspect: boolean, words: string): string {
  const callback = inspect ? `ipa-inspection-callback-url=${url}/v1/continue_inspection` : '';
  // With its collector, the stock agent knows the machine's serial number in every boot.
  return [ramdiskKernelArgs, 'ipa-inspection-collectors=default', words, `ipa-api-url=${url}`, callback]
    .filter(Boolean)
    .join(' ');
}

/** The words of a command line, each quoted so that GRUB's script language takes it as text. */
export function grubArguments(line: string): string {
  // GRUB itself puts double quotes around an argument with a space in it.
  const words = line.match(/(?:[^\s"]|"[^"]*"?)+/g) ?? [];
  return words.map((word) => `'${word.replaceAll('"', '').replaceAll("'", "'\\''")}'`).join(' ');
}

/** A file of zeros on an agent's CD, loaded as the last part of the initramfs. The node's settings are laid over it. */
export const settingsRegion = { path: 'settings.img', size: 64 * 1024 };

/** A piece of GRUB's script on that CD, over which the node's words for the kernel are laid. */
export const wordsRegion = { path: 'kernel.cfg', size: 8 * 1024 };

/** It defines `load_kernel`, which adds these words to its arguments. */
export function kernelScript(words: string): Buffer {
  const script = `function load_kernel {\n  linux /agent.kernel "$@" ${grubArguments(words)}\n}\n`;
  return Buffer.from(`${script.padEnd(wordsRegion.size - 1)}\n`);
}

/**
 * What ironic-python-agent needs of a CD's settings. It sends its inventory without its token, and may have no port to
 * be known by, so the address for that carries both.
 */
export function stockAgentWords({ api_url, node_uuid, token }: BootSettings): string {
  if (!token) return '';
  const callback = `${api_url}/v1/continue_inspection?node_uuid=${node_uuid}&agent_token=${token}`;
  return `ipa-agent-token=${token} ipa-inspection-callback-url=${callback}`;
}
