import { flag, seconds } from './kinds.ts';

export const hostSettings = {
  'hosts.rebuild_raid_after_tenant': flag(
    false,
    "Forget a host's recorded RAID when it is deprovisioned, so that it is built anew for every tenant.",
  ),
  'hosts.configure_during_deploy': flag(false, "Apply a host's RAID and BIOS settings as deploy steps."),
  'hosts.retry_interval': seconds(30, 'The pause after a failure of a host. It doubles with each further one.'),
  'hosts.retry_max_interval': seconds(3600, 'The longest such pause.'),
};
