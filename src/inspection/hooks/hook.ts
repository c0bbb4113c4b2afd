import type { JsonObject } from '../../base/json.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { InspectionDraft } from '../kit/draft.ts';

export interface HookInput {
  settings: Settings;
  source: 'agent' | 'bmc';
  /** Whether the source said that it missed something. A NIC that isn't listed may then still be there. */
  incomplete: boolean;
  /** The inventory that was stored before this one. */
  previous: JsonObject | undefined;
  /** Replaces the built-in list of accelerators. */
  accelerators: readonly JsonObject[] | undefined;
}

export interface Hook {
  /** Runs before all hooks that aren't early, wherever it is listed. */
  early?: true;
  /** A hook that must be listed before it. */
  needs?: string;
  run(draft: InspectionDraft, input: HookInput): void;
}
