// What will happen to a host's machine, in words, for `apply` and `delete`.

import { redactText } from '../base/redact.ts';
import { holdsData } from '../model/disk-state.ts';
import { rootHintsOfHost } from '../model/host-hints.ts';
import type { HostRecord } from '../model/host-record.ts';
import { changesRaid, configuresDuringDeploy, differs } from './configuration.ts';
import { detached, paused } from './manifest/annotations.ts';
import { isOccupied, needOf, needsErase, needsInspection, sparesNode, wantsInstance } from './need.ts';
import type { NodeSituation, Situation } from './situation.ts';

const when = (condition: unknown, ...lines: string[]): string[] => (condition ? lines : []);

function configuring(situation: NodeSituation): string[] {
  const { hardwareRAIDVolumes = [], softwareRAIDVolumes = [] } = situation.host.spec.raid ?? {};
  const levels = [...hardwareRAIDVolumes, ...softwareRAIDVolumes].map(({ level }) => `RAID ${level}`).join(' and ');
  return [
    ...when(situation.bios && differs(situation, 'bios'), 'apply the BIOS settings'),
    ...when(changesRaid(situation), levels ? `replace its volumes with ${levels}` : 'delete its RAID volumes'),
  ];
}

function deploying(situation: NodeSituation): string[] {
  const { image, customDeploy, online } = situation.host.spec;
  if (!online || !wantsInstance({ image, customDeploy })) return [];
  const url = redactText(image?.url ?? '');
  const hints = Object.entries(rootHintsOfHost(situation.host.spec) ?? {}).map((pair) => pair.join(' '));
  const disk = hints.length > 0 ? `the disk with ${hints.join(', ')}` : 'the root disk';
  const work = image?.format === 'live-iso' ? `boot ${url}` : `write ${url} to ${disk}`;
  return [
    ...(configuresDuringDeploy(situation) ? configuring(situation) : []),
    customDeploy ? `deploy with the step ${customDeploy.method}` : work,
  ];
}

function work(situation: NodeSituation): string[] {
  const { host, node } = situation;
  const need = needOf(situation);
  const leaving = [...when(need === 'undeploy', 'stop the tenant')];
  const erasing = needsErase(situation)
    ? ['erase the disks']
    : when(
        holdsData(node) && need !== 'nothing',
        "leave the last tenant's data on the disks, since cleaning is disabled",
      );
  if (host.deleted_at) {
    if (sparesNode(situation)) return ['forget the host, and leave its node and its machine as they are'];
    return [
      ...leaving,
      ...(need === 'remove' && needsErase(situation) ? [] : erasing),
      'switch it off',
      'delete the host and its node',
    ];
  }
  const register = when(need === 'register', 'sign in to the BMC');
  if (host.spec.externallyProvisioned || host.progress.arrivedInUse)
    return [...register, ...when(node.provision_state !== 'active', 'adopt it as it is')];
  if (isOccupied(situation) && need !== 'undeploy') {
    const switches =
      need !== 'yield' && host.spec.online !== undefined && host.spec.online !== (node.power_state === 'power on');
    return need === 'deploy' ? deploying(situation) : when(switches, `switch it ${host.spec.online ? 'on' : 'off'}`);
  }
  return [
    ...register,
    ...leaving,
    ...when(needsInspection(situation), 'inspect it'),
    ...erasing,
    ...(configuresDuringDeploy(situation) ? [] : configuring(situation)),
    ...deploying(situation),
  ];
}

/** Why nothing new is started. Deleting a detached host does nothing to its machine. */
export const holdOn = ({ annotations, deleted_at }: HostRecord): string | undefined =>
  paused in annotations ? 'paused' : detached in annotations && !deleted_at ? 'detached' : undefined;

export function outlookOf({ node, ...rest }: Situation): string[] {
  if (!node) return when(rest.host.deleted_at, 'delete the host');
  const lines = work({ ...rest, node });
  const held = holdOn(rest.host);
  return [...when(held && lines.length > 0, `wait until it is no longer ${held}`), ...lines];
}
