// The steps that our own agent offers, known to the service so that it can refuse a typo without booting a machine.
import type { AgentStep } from './protocol.ts';

export type AgentPhase = 'clean' | 'deploy' | 'service';

const optional = (description: string) => ({ description, required: false });
const required = (description: string) => ({ description, required: true });

const definitions = {
  'deploy.erase_devices_metadata': { priority: { clean: 99, deploy: 0 } },
  'deploy.erase_devices': { priority: { clean: 10 } },
  'deploy.erase_devices_express': { priority: { clean: 0 } },
  'deploy.erase_pstore': { priority: { clean: 0 } },
  'deploy.clean_uefi_nvram': {
    priority: { clean: 0, deploy: 0 },
    args: {
      match_patterns: optional('Regular expressions; a boot entry that matches one goes. Default: entries of disks.'),
    },
  },
  'deploy.burnin_cpu': {
    priority: { clean: 0, service: 0 },
    args: { timeout: optional('Seconds to run. Default: 86400.'), cpu: optional('Threads. Default: one per CPU.') },
  },
  'deploy.burnin_memory': {
    priority: { clean: 0, service: 0 },
    args: {
      timeout: optional('Seconds to run. Default: 86400.'),
      bytes: optional('Memory to test, such as 4G or 50%. Default: 90% of what is free.'),
    },
  },
  'deploy.burnin_disk': {
    priority: { clean: 0 },
    args: {
      loops: optional('How often every disk is overwritten and read back. Default: 4.'),
      runtime: optional('Seconds after which no further loop starts. Default: no limit.'),
    },
  },
  'deploy.write_image': {
    priority: { deploy: 0 },
    args: {
      image_info: required('Where the image is, its checksum, and how to lay out the disk.'),
      configdrive: optional('The config drive: gzipped and in base64, or a URL.'),
    },
  },
  'deploy.inject_files': {
    priority: { deploy: 0, service: 0 },
    args: {
      files: optional('A list of {path, content (base64 or a URL), partition, mode, dirmode, owner, group, deleted}.'),
      verify_ca: optional('Whether to check the certificate of a URL. Default: true.'),
    },
  },
  'raid.create_configuration': {
    priority: { clean: 0 },
    args: {
      create_root_volume: optional('Whether to create the root volume. Default: true.'),
      create_nonroot_volumes: optional('Whether to create the other volumes. Default: true.'),
    },
  },
  'raid.delete_configuration': { priority: { clean: 0, deploy: 0 } },
  'raid.apply_configuration': {
    priority: { deploy: 0 },
    args: {
      raid_config: required('The software RAID to build, in the form of target_raid_config.'),
      delete_existing: optional('Whether to delete the present arrays first. Default: true.'),
    },
  },
} satisfies Record<string, Definition>;

interface Definition {
  /** The phases that offer the step; above 0 it runs without being asked for. */
  priority: Partial<Record<AgentPhase, number>>;
  args?: AgentStep['argsinfo'];
}

export type BuiltInStepId = keyof typeof definitions;

function stepsOf(phase: AgentPhase): AgentStep[] {
  return Object.entries<Definition>(definitions).flatMap(([id, { priority, args }]) => {
    const [owner = '', step = ''] = id.split('.');
    const rank = priority[phase];
    if (rank === undefined) return [];
    return { interface: owner, step, priority: rank, abortable: true, reboot_requested: false, argsinfo: args ?? {} };
  });
}

export const builtInAgentSteps: Readonly<Record<AgentPhase, readonly AgentStep[]>> = {
  clean: stepsOf('clean'),
  deploy: stepsOf('deploy'),
  service: stepsOf('service'),
};

/** A site's own steps have names that start with this, so the service can tell them from typos before a boot. */
export const siteStepPrefix = 'site_';
