import type { StepDefinition } from '../../interfaces/step.ts';
import { takeOver } from './adopt.ts';
import { checkImage, releaseImage } from './check.ts';
import { bootRamdisk, prepareInstanceBoot, prepareVolumeBoot } from './instance-boot.ts';
import { rescueSteps } from './rescue.ts';
import { writeImageSteps } from './write-image.ts';

export const deploySteps: readonly StepDefinition[] = [
  checkImage,
  releaseImage,
  ...writeImageSteps,
  prepareInstanceBoot,
  bootRamdisk,
  prepareVolumeBoot,
  ...rescueSteps,
  takeOver,
];
