// How far a boot of the ramdisk has come, and what it usually means when it gets no further.
import { timestamp, toWallTime } from '../../base/clock.ts';
import type { Effect } from '../../interfaces/step.ts';
import type { BootStageId, BootTrail } from '../../model/boot-trail.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import type { Node } from '../../model/node.ts';
import type { AgentBoot } from '../../model/operation.ts';
import type { Settings } from '../../model/settings/index.ts';

export interface Stage {
  id: BootStageId;
  /** Completes "The last thing seen was". */
  name: string;
  at: number | null | undefined;
  /** What the node's activity shows. */
  doing: string;
  /** What did not follow, and the usual cause. */
  stall: string;
}

const poweredOn = (boot: AgentBoot, stall: string): Stage => ({
  id: 'power_on',
  name: 'the machine powered on',
  at: boot.powered_on_at,
  doing: 'The machine is on.',
  stall,
});

const mediumStages = (boot: AgentBoot): Stage[] => [
  poweredOn(
    boot,
    'its medium was never fetched. Can the BMC reach machines.url? If it cannot use HTTPS, put an http address in driver_info.external_http_url.',
  ),
  {
    id: 'medium',
    name: 'the medium fetched',
    at: boot.medium_fetched_at,
    doing: 'The machine is reading its boot medium.',
    stall: 'no lookup followed. Can the machine get an address, and reach machines.url?',
  },
];

function networkStages(boot: AgentBoot, settings: Settings): Stage[] {
  const { dhcp, script, kernel, ramdisk } = boot.trail;
  const nic = settings['dhcp.interface'];
  return [
    poweredOn(
      boot,
      nic !== null && settings['dhcp.mode'] !== 'tftp'
        ? `no DHCP request followed. Is network boot on in its firmware, is it cabled to the network of ${nic}, and has its port the right MAC address?`
        : 'no boot script was fetched. This conductor runs no DHCP: set dhcp.interface, or give your DHCP server the lines of `wrought dhcp-options`. Has its port the right MAC address?',
    ),
    {
      id: 'dhcp',
      name: 'its DHCP request',
      at: dhcp,
      doing: 'The machine has asked for an address.',
      stall:
        'no boot script was fetched. Is an address free, does another DHCP server answer first, is Secure Boot off, and can the machine reach TFTP and machines.url?',
    },
    {
      id: 'script',
      name: 'the boot script fetched',
      at: script,
      doing: 'The machine has its boot script.',
      stall: 'the kernel was not. Can the machine reach machines.url, and is there a ramdisk for its architecture?',
    },
    {
      id: 'kernel',
      name: 'the kernel fetched',
      at: kernel,
      doing: 'The machine is loading the ramdisk.',
      stall: 'the ramdisk was not, or only in part. Has the machine enough memory, and does its link lose packets?',
    },
    {
      id: 'ramdisk',
      name: 'the ramdisk fetched',
      at: ramdisk,
      doing: 'The machine is starting the ramdisk.',
      stall:
        'no lookup followed. Has the ramdisk a driver for its network card, and can it get an address and reach the API at machines.url?',
    },
  ];
}

/** All stages in order, including those not reached yet. */
export function stagesOf(node: Node, boot: AgentBoot, settings: Settings): Stage[] {
  return [
    ...(bootsFromNetwork(node) ? networkStages(boot, settings) : mediumStages(boot)),
    {
      id: 'lookup',
      name: 'its lookup',
      at: boot.lookup_at,
      doing: 'The agent has started.',
      stall: 'no heartbeat followed. Look at the console of the machine.',
    },
  ];
}

/** The stages that were reached, each with its seconds since power-on. */
export function describeTrail(stages: readonly Pick<Stage, 'name' | 'at'>[]): string {
  const start = stages[0]?.at ?? 0;
  const reached = stages.flatMap(({ name, at }) =>
    at ? `${name} (${(Math.max(0, at - start) / 1000).toFixed(1)} s)` : [],
  );
  return `Boot trail: ${reached.join(', ')}.`;
}

export function trailOf(node: Node, boot: AgentBoot, settings: Settings): Omit<BootTrail, 'current'> {
  const stages = stagesOf(node, boot, settings);
  const all = [...stages, { id: 'heartbeat', name: 'its heartbeat', at: boot.heartbeat_at } as const];
  return {
    stages: all.map(({ id, name, at }) => ({ id, name, at: at ? timestamp(toWallTime(at)) : null })),
    stall: boot.heartbeat_at ? null : (stages.findLast(({ at }) => at)?.stall ?? null),
  };
}

export const noteTrail = (boot_trail: Omit<BootTrail, 'current'>): Effect => ({ kind: 'facts', facts: { boot_trail } });
