import type { StepDefinition } from '../../interfaces/step.ts';

export const inspectSteps: readonly StepDefinition[] = [];
