// The system's `BootProgress`.
import type { JsonObject } from '../../base/json.ts';
import type { BootPhase } from '../kit/machine.ts';
import type { BmcState } from './state.ts';

const states: Readonly<Record<BootPhase, string>> = {
  processors: 'PrimaryProcessorInitializationStarted',
  memory: 'MemoryInitializationStarted',
  devices: 'PCIResourceConfigStarted',
  flash: 'PCIResourceConfigStarted',
  unreported: 'None',
  setup: 'SetupEntered',
  loading: 'SystemHardwareInitializationComplete',
  running: 'OSRunning',
};

export function bootProgress({ machine, startedAt }: BmcState): JsonObject {
  return machine.isOn()
    ? { LastState: states[machine.phase?.() ?? 'loading'], LastStateTime: startedAt }
    : { LastState: 'None' };
}
