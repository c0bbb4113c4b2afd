// What each ResetType does to the machine.
import { applyStaged, type BmcState, noteStart, takeBootChoice } from './state.ts';

async function turnOn(state: BmcState): Promise<void> {
  if (state.machine.isOn()) return;
  noteStart(state);
  const staged = { exist: () => state.atStart.length > 0, apply: () => applyStaged(state) };
  await state.machine.powerOn(() => takeBootChoice(state), staged);
}

async function restart(state: BmcState): Promise<void> {
  await state.machine.powerOff();
  await turnOn(state);
}

export const resets: Record<string, (state: BmcState) => Promise<void>> = {
  On: turnOn,
  ForceOn: turnOn,
  ForceOff: ({ machine }) => machine.powerOff(),
  GracefulShutdown: async ({ machine }) => (machine.isOn() ? machine.shutDown() : undefined),
  ForceRestart: restart,
  PowerCycle: restart,
  Nmi: async (state) => {
    state.interrupts++;
  },
};
