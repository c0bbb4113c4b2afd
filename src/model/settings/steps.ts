import { choice, fakeDelay, flag, integer, seconds, stepPriorities } from './kinds.ts';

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
  'agent.deploy_logs_collect': choice(
    ['always', 'on_failure', 'never'],
    'on_failure',
    "When to fetch and keep the agent's logs.",
  ),
  'conductor.allow_provisioning_in_maintenance': flag(true, 'Allow `provide` and `clean` on a node in maintenance.'),
  'conductor.automatic_lessee_source': choice(
    ['instance', 'request', 'none'],
    'instance',
    "Whose project becomes a deployed node's lessee: instance_info.project_id, the caller's, or none.",
  ),
  'deploy.fast_track': flag(false, 'Keep the agent running between inspection, cleaning and deploy.'),
  'fake.deploy_delay': fakeDelay('deploy'),
};
