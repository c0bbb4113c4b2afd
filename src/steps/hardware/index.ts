import type { StepDefinition } from '../../interfaces/step.ts';
import { biosSteps } from './bios.ts';
import { bmcSteps } from './bmc.ts';
import { updateFirmware } from './firmware.ts';
import { raidSteps } from './raid.ts';

/** The steps that the BMC carries out. */
export const hardwareSteps: readonly StepDefinition[] = [...biosSteps, ...raidSteps, updateFirmware, ...bmcSteps];
