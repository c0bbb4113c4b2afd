import type { StepDefinition } from '../../interfaces/step.ts';

export const deploySteps: readonly StepDefinition[] = [];
export const rescuePlan: readonly string[] = [];
export const unrescuePlan: readonly string[] = [];
export const adoptPlan: readonly string[] = [];
