import { flag, integer, seconds } from './kinds.ts';

export const cinderNovaSettings = {
  'cinder.action_retries': integer(3, 'How often a detach that Cinder refuses is tried again.'),
  'cinder.action_retry_interval': seconds(5, 'Seconds between those tries.'),
  'nova.send_power_notifications': flag(true, "Tell Nova when the power of an instance's machine changes."),
};
