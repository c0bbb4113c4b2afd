// What `fake-hardware` remembers between requests.
import type { IndicatorState, MediaKind } from '../../interfaces/hardware.ts';
import type { BootMode } from '../../model/node.ts';

export interface FakeMachine {
  bootMode?: BootMode;
  secureBoot?: boolean;
  led?: IndicatorState;
  media?: Partial<Record<MediaKind, string>>;
}

/** By node UUID; only the machines that were changed. */
export type FakeMachines = Map<string, FakeMachine>;
