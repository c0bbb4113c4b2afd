import fc from 'fast-check';

export function createDice(seed: number) {
  const rolls = fc.sample(fc.noBias(fc.nat(2 ** 30)), { seed, numRuns: 100_000 });
  let used = 0;
  const below = (limit: number) => rolls[used++ % rolls.length]! % limit;
  const hex = (digits: number) => Array.from({ length: digits }, () => below(16).toString(16)).join('');
  const pick = <T>(choices: readonly T[]) => choices[below(choices.length)]!;
  return {
    below,
    pick,
    chance: (percent: number) => below(100) < percent,
    some: <T>(choices: readonly T[], most: number) => [
      ...new Set(Array.from({ length: 1 + below(most) }, () => pick(choices))),
    ],
    uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-a${hex(3)}-${hex(12)}`,
    mac: () => `52:54:00:0A:0${hex(1)}:0${below(4)}`,
  };
}
export type Dice = ReturnType<typeof createDice>;
