// What drivers, steps and the boot scripts must agree on about machines that boot from the network.
import type { Node } from './node.ts';
import type { Settings } from './settings/index.ts';

export type LoaderFamily = 'ipxe' | 'grub';

export const grubBootInterfaces: readonly string[] = ['pxe', 'http'];

export const bootsFromNetwork = ({ boot_interface }: Pick<Node, 'boot_interface'>): boolean =>
  ['ipxe', 'http-ipxe', ...grubBootInterfaces].includes(boot_interface);

/** iPXE has no quoting, so what it would read as a variable, a comment or another command cannot be passed on. */
export function kernelWordsProblem(words: unknown): string | undefined {
  if (typeof words !== 'string' || words.length > 1500 || /[^ -~]/.test(words))
    return 'one line of at most 1500 ASCII characters';
  // An open quote would swallow the words that follow.
  if (words.split('"').length % 2 === 0) return 'text in which each double quote is closed';
  return /\$\{|\\|(^| )(#|(\|\||&&|;)( |$))/.test(words)
    ? 'free of what iPXE takes for a command: ${, a backslash, a word that starts with #, and the words ||, && and ;'
    : undefined;
}

/** The operator's words for the ramdisk's kernel. Check them with kernelWordsProblem(). */
export function kernelWordsOf({ driver_info }: Pick<Node, 'driver_info'>, settings: Settings): unknown {
  const common = settings['pxe.kernel_append_params'];
  const own = driver_info.kernel_append_params ?? common;
  return typeof own === 'string' ? own.replaceAll('%default%', () => common) : own;
}
