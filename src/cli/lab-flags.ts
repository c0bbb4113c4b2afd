// What `wrought lab` and `wrought demo` have in common.
import { InvalidArgumentError } from 'commander';

const mostMachines = 2000;

export function machineCount(text: string): number {
  const count = /^\d+$/.test(text) ? Number(text) : 0;
  if (count < 1 || count > mostMachines)
    throw new InvalidArgumentError(`Give a whole number from 1 to ${mostMachines}.`);
  return count;
}

/** Reads `8G,16G`. */
export function diskSizes(text: string): number[] {
  return text.split(',').map((size) => {
    const [, number, unit = ''] = /^(\d+(?:\.\d+)?)([MGT])(?:i?B)?$/i.exec(size.trim()) ?? [];
    if (!number) throw new InvalidArgumentError(`"${size}" is not a size. Write sizes such as 512M, 8G or 8G,2T.`);
    return Math.round(Number(number) * 1024 ** 'MGT'.indexOf(unit.toUpperCase())) * 1024 ** 2;
  });
}

/** Fires at the first request to stop. A second one ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.once(name, () => stop.abort(new Error('Interrupted.')));
  return stop.signal;
}
