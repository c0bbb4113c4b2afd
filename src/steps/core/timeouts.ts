import type { Settings } from '../../model/settings/index.ts';
import type { Phase } from '../../model/states.ts';

const names = {
  clean: 'conductor.clean_callback_timeout',
  inspect: 'conductor.inspect_wait_timeout',
  rescue: 'conductor.rescue_callback_timeout',
  service: 'conductor.service_callback_timeout',
} as const;

/** How long the phase waits for a silent agent, and the setting that says so. */
export function callbackTimeout(settings: Settings, phase: Phase | null): { seconds: number; setting: string } {
  const setting = phase && phase in names ? names[phase as keyof typeof names] : 'conductor.deploy_callback_timeout';
  return { seconds: settings[setting] || Number.POSITIVE_INFINITY, setting };
}
