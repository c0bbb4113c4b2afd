import { flag, integer, seconds, stepPriorities, text } from './kinds.ts';

export const stepSettings = {
  'conductor.automated_clean': flag(
    true,
    "Clean a node before it becomes available. A node's own automated_clean comes first.",
  ),
  'conductor.clean_step_priority_override': stepPriorities('Priorities for automated cleaning; 0 turns a step off.'),
  'conductor.verify_step_priority_override': stepPriorities(
    'Priorities for the steps of `manage`; 0 turns a step off.',
  ),
  'conductor.deploy_callback_timeout': seconds(1800, 'How long a deploy waits for a silent agent; 0 is for ever.'),
  'conductor.clean_callback_timeout': seconds(1800, 'The same for cleaning.'),
  'conductor.service_callback_timeout': seconds(1800, 'The same for servicing.'),
  'conductor.rescue_callback_timeout': seconds(1800, 'The same for rescue.'),
  'conductor.inspect_wait_timeout': seconds(1800, 'The same for inspection.'),
  'conductor.power_state_change_timeout': integer(60, 'Seconds that a machine may take to change its power state.', 1),
  'conductor.soft_power_off_timeout': integer(600, 'Seconds that a machine may take to shut down.', 1),
  'agent.boot_restart_grace': seconds(
    20,
    'How long a boot may stay silent after a restart of the service before it is tried again.',
  ),
  'api.ramdisk_heartbeat_timeout': integer(300, 'Seconds of silence after which an agent counts as gone.', 1),
  'deploy.fast_track': flag(false, 'Keep the agent running between inspection, cleaning and deploy.'),
  'fake.deploy_delay': text('0', 'Seconds that a fake deploy step takes; "2,5" is a random time in that range.'),
};
