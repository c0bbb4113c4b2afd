import type { StepDefinition } from '../../interfaces/step.ts';

export const deploySteps: readonly StepDefinition[] = [];
