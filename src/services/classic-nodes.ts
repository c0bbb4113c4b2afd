import { classicDriverNames } from '../model/classic-drivers.ts';
import { commandFor } from '../model/vendor-drivers.ts';
import type { Readers } from '../store/store.ts';

/** A sentence for each classic driver that some node still has. */
export async function classicDriversInUse({ nodes }: Readers): Promise<{ driver: string; advice: string }[]> {
  const counts = await nodes.countBy('driver', { driver: { in: classicDriverNames } });
  return [...counts].map(([driver, count]) => ({
    driver,
    advice:
      `${count === 1 ? '1 node has' : `${count} nodes have`} the classic driver ${driver}, and can't be driven. ` +
      `Run: ${commandFor(driver)}`,
  }));
}
