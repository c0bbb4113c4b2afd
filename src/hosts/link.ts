// Gives a host its node: a new one, or the one that has its name and its BMC.
import { omit } from '../base/json.ts';
import { Refusal } from '../model/errors.ts';
import { type HostRecord, hostLabel } from '../model/host-record.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import { normalizeUuid } from '../services/identity.ts';
import { nodes } from '../services/nodes.ts';
import { ports } from '../services/ports.ts';
import type { Work } from '../services/records.ts';
import { detached } from './annotations.ts';
import { bmcOf, newNode, nodeNames } from './node-fields.ts';

/** A mistake of the document, in that field. */
export class FieldFault extends Error {
  readonly path: string;

  constructor(path: string, message: string) {
    super(`${path} ${message}`);
    this.path = path;
  }
}

async function blaming<T>(path: string, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    const isMistake =
      error instanceof Refusal && ['invalid', 'conflict', 'not-found', 'unsupported'].includes(error.kind);
    throw isMistake ? new FieldFault(path, `cannot be used: ${error.message}`) : error;
  });
}

async function namesake({ tx }: Work, host: HostRecord): Promise<Node | undefined> {
  const found = await tx.nodes.find({ name: { in: nodeNames(host) } });
  const owner = found && (await tx.hosts.find({ node_uuid: found.uuid }));
  if (owner)
    throw new FieldFault('metadata.name', `is the name of the node of host ${hostLabel(owner)}. Choose another.`);
  return found && tx.nodes.lock(found.uuid);
}

/** Whether the spec names another machine than the node does. Throws where that could cost a wrong machine its disks. */
async function checkMachine(
  { app, tx }: Work,
  host: HostRecord,
  before: HostRecord | undefined,
  node: Node | undefined,
): Promise<boolean> {
  const bmc = bmcOf(host.spec);
  const bmc_address = app.drivers.bmcAddress(bmc);
  if (node && node.bmc_address === bmc_address && maybeSameSystem(node, bmc)) return false;
  if (node && !before?.node_uuid) {
    const message = `differs from the BMC of node ${nodeLabel(node)}, which has this host's name. Mend one of them, or rename the host.`;
    throw new FieldFault('spec.bmc.address', message);
  }
  if (node && !['enroll', 'verifying'].includes(node.provision_state) && !(detached in (before?.annotations ?? {}))) {
    const message = `names another machine than before. If the BMC has moved, apply the annotation ${detached} first; otherwise delete the host.`;
    throw new FieldFault('spec.bmc.address', message);
  }
  const neighbours = bmc_address === null ? [] : await tx.nodes.list({ where: { bmc_address } });
  const twin = neighbours.find((each) => each.uuid !== node?.uuid && maybeSameSystem(each, bmc));
  if (!twin) return node !== undefined;
  const owner = await tx.hosts.find({ node_uuid: twin.uuid });
  const fix = owner
    ? 'Two hosts for one machine are not supported: give each its own address or system.'
    : 'Give the host that name to take the node over.';
  throw new FieldFault(
    'spec.bmc.address',
    `names the machine of ${owner ? `host ${hostLabel(owner)}` : `node ${nodeLabel(twin)}`}. ${fix}`,
  );
}

async function checkMac({ tx }: Work, address: string | undefined, node: Node | undefined): Promise<void> {
  const port = address === undefined ? undefined : await tx.ports.find({ address });
  const other = port && port.node_uuid !== node?.uuid && (await tx.nodes.get(port.node_uuid));
  if (other)
    throw new FieldFault('spec.bootMACAddress', `belongs to node ${nodeLabel(other)}. Give each host its own.`);
}

async function linkPort(
  { app, tx, caller }: Work,
  node: Node,
  address: string | undefined,
  former: string | undefined,
): Promise<void> {
  const port = address === undefined ? undefined : await tx.ports.find({ address });
  if (address && !port)
    await blaming('spec.bootMACAddress', ports.create(app, caller, { node_uuid: node.uuid, address }));
  if (port && !port.pxe_enabled && address !== former) await tx.ports.update(port.uuid, { pxe_enabled: true });
  // Once inspection has seen the machine, its ports are facts. Until then, the former address was a typo.
  if (address && former && former !== address && node.inspection_finished_at === null)
    await tx.ports.deleteWhere({ node_uuid: node.uuid, address: former });
}

/** `before` is the host as it was stored. `moved` tells that it is another machine now. */
export async function linkNode(
  work: Work,
  host: HostRecord,
  before: HostRecord | undefined,
): Promise<{ node_uuid: string | null; moved: boolean }> {
  const { app, tx, caller } = work;
  const { spec, labels } = host;
  if (!spec.bmc) {
    if (host.node_uuid)
      throw new FieldFault('spec.bmc', 'is missing, and the host had one. Add it, or delete the host.');
    return { node_uuid: null, moved: false };
  }
  if (normalizeUuid(host.name)) throw new FieldFault('metadata.name', 'must not look like a UUID, as it names a node.');
  const found = host.node_uuid ? await tx.nodes.get(host.node_uuid) : await namesake(work, host);
  const moved = await checkMachine(work, host, before, found);
  await checkMac(work, spec.bootMACAddress, found);
  const node = found ?? (await blaming('spec.bmc.address', nodes.create(app, caller, newNode(host))));
  const described = spec.description !== before?.spec.description || !found;
  await nodes.update(app, caller, node.uuid, {
    change: ({ extra }) => ({
      extra: { ...omit(extra, Object.keys(before?.labels ?? {})), ...labels },
      ...(described && { description: spec.description ?? null }),
    }),
  });
  await linkPort(work, node, spec.bootMACAddress, before?.spec.bootMACAddress);
  return { node_uuid: node.uuid, moved };
}
