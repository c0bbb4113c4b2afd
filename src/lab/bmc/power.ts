// What each ResetType does to the machine.
import { type BmcState, takeBootChoice } from './state.ts';

async function turnOn(state: BmcState): Promise<void> {
  if (!state.machine.isOn()) await state.machine.powerOn(() => takeBootChoice(state));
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
