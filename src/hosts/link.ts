// Gives a host its node: a new one, or the existing one with its name and its BMC. Finding the node only reads.
import { omit } from '../base/json.ts';
import type { BmcFields } from '../model/bmc-address.ts';
import { Refusal } from '../model/errors.ts';
import { type HostRecord, hostLabel } from '../model/host-record.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import type { App } from '../services/app.ts';
import { checkServed } from '../services/conductors.ts';
import { normalizeUuid } from '../services/identity.ts';
import { nodes } from '../services/nodes.ts';
import { ports } from '../services/ports.ts';
import type { Work } from '../services/records.ts';
import type { Readers, Transaction } from '../store/store.ts';
import { tables } from '../store/tables.ts';
import { unsavedRecord } from '../store/unsaved.ts';
import { detached } from './manifest/annotations.ts';
import { bmcOf, newNode, nodeNames } from './node-fields.ts';

/** A mistake of the document, in that field. */
export class FieldFault extends Error {
  readonly path: string;

  constructor(path: string, message: string) {
    super(`${path} ${message}`);
    this.path = path;
  }
}

/** The stored records, and what the earlier hosts of the same apply will add to them. */
export interface LinkContext {
  app: App;
  source: Readers;
  /** Given when the result is to be stored, so that what is read is locked too. */
  tx: Transaction | undefined;
  /** Hosts that get a node, by the address of its BMC. */
  linked: Map<string | null, { host: HostRecord; node: Node; bmc: BmcFields }[]>;
  /** Null for a MAC address whose port goes. */
  macs: Map<string, Node | null>;
}

export interface HostLink {
  node: Node;
  isNew: boolean;
  /** The spec names another machine than before. */
  moved: boolean;
  /** The MAC address of a port that was a typo. */
  mistyped: string | undefined;
}

async function blaming<T>(path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const isMistake =
      error instanceof Refusal && ['invalid', 'conflict', 'not-found', 'unsupported'].includes(error.kind);
    throw isMistake ? new FieldFault(path, `cannot be used: ${error.message}`) : error;
  }
}

async function namesake({ source, tx }: LinkContext, host: HostRecord): Promise<Node | undefined> {
  const found = await source.nodes.find({ name: { in: nodeNames(host) } });
  const owner = found && (await source.hosts.find({ node_uuid: found.uuid }));
  if (owner)
    throw new FieldFault('metadata.name', `is the name of the node of host ${hostLabel(owner)}. Choose another.`);
  return found && tx ? tx.nodes.lock(found.uuid) : found;
}

/** Whether the spec names another machine than the node does. Throws if that could erase the wrong machine. */
async function checkMachine(
  { app, source, linked }: LinkContext,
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
  const neighbours = bmc_address === null ? [] : await source.nodes.list({ where: { bmc_address } });
  const earlier = linked.get(bmc_address)?.find((each) => maybeSameSystem(each.bmc, bmc));
  const twin = earlier?.node ?? neighbours.find((each) => each.uuid !== node?.uuid && maybeSameSystem(each, bmc));
  if (!twin) return node !== undefined;
  const owner = earlier?.host ?? (await source.hosts.find({ node_uuid: twin.uuid }));
  const fix = owner
    ? 'Two hosts for one machine are not supported: give each its own address or system.'
    : 'Give the host that name to take the node over.';
  throw new FieldFault(
    'spec.bmc.address',
    `names the machine of ${owner ? `host ${hostLabel(owner)}` : `node ${nodeLabel(twin)}`}. ${fix}`,
  );
}

async function checkMac({ source, macs }: LinkContext, address: string, node: Node | undefined): Promise<void> {
  const port = macs.has(address) ? undefined : await source.ports.find({ address });
  const owner = port ? await source.nodes.get(port.node_uuid) : macs.get(address);
  if (owner && owner.uuid !== node?.uuid)
    throw new FieldFault('spec.bootMACAddress', `belongs to node ${nodeLabel(owner)}. Give each host its own.`);
}

async function unsavedNode({ app, source }: LinkContext, host: HostRecord): Promise<Node> {
  const { settings, drivers } = app;
  const node = unsavedRecord(tables.nodes, {
    ...newNode(host),
    conductor_group: settings.default_conductor_group.toLowerCase(),
    resource_class: settings.default_resource_class,
  });
  const interfaces = drivers.resolveInterfaces(node.driver, newNode(host));
  await checkServed({ app, tx: source }, node);
  return { ...node, ...interfaces, bmc_address: drivers.bmcAddress({ ...node, ...interfaces }) };
}

/** `before` is the host as it is stored. Undefined for a host that names no BMC. */
export async function findLink(
  fleet: LinkContext,
  host: HostRecord,
  before: HostRecord | undefined,
): Promise<HostLink | undefined> {
  const { bmc, bootMACAddress: address } = host.spec;
  if (!bmc) {
    if (host.node_uuid)
      throw new FieldFault('spec.bmc', 'is missing, and the host had one. Add it, or delete the host.');
    return undefined;
  }
  if (normalizeUuid(host.name)) throw new FieldFault('metadata.name', 'must not look like a UUID, as it names a node.');
  const found = host.node_uuid ? await fleet.source.nodes.get(host.node_uuid) : await namesake(fleet, host);
  const moved = await checkMachine(fleet, host, before, found);
  if (address) await checkMac(fleet, address, found);
  const node = found ?? (await blaming('spec.bmc.address', () => unsavedNode(fleet, host)));
  // After an inspection the ports are known to be real. Before one, a replaced address is taken for a typo.
  const former = before?.spec.bootMACAddress;
  const mistyped = address && former !== address && node.inspection_finished_at === null ? former : undefined;
  const linked = { host, node, bmc: bmcOf(host.spec) };
  const bmcAddress = fleet.app.drivers.bmcAddress(linked.bmc);
  if (!fleet.linked.get(bmcAddress)?.push(linked)) fleet.linked.set(bmcAddress, [linked]);
  if (mistyped) fleet.macs.set(mistyped, null);
  if (address) fleet.macs.set(address, node);
  return { node, isNew: !found, moved, mistyped };
}

/** Makes the node and the port if they are new, and gives the node the host's labels and description. */
export async function storeLink(
  work: Work,
  { node: { uuid }, isNew, mistyped }: HostLink,
  host: HostRecord,
  before: HostRecord | undefined,
): Promise<void> {
  const { tx } = work;
  const { description, bootMACAddress: address } = host.spec;
  if (isNew) await nodes.createIn(work, { ...newNode(host), uuid });
  await nodes.updateIn(work, uuid, {
    change: ({ extra }) => ({
      extra: { ...omit(extra, Object.keys(before?.labels ?? {})), ...host.labels },
      ...((isNew || description !== before?.spec.description) && { description: description ?? null }),
    }),
  });
  // Written directly, since the rules for edits would refuse it while the node is at work.
  if (before?.spec.preprovisioningNetworkDataName && !host.spec.preprovisioningNetworkDataName)
    await tx.nodes.update(uuid, { network_data: {} });
  const port = address === undefined ? undefined : await tx.ports.find({ address });
  if (address && !port) await ports.createIn(work, { node_uuid: uuid, address });
  if (port && !port.pxe_enabled && address !== before?.spec.bootMACAddress)
    await tx.ports.update(port.uuid, { pxe_enabled: true });
  if (mistyped) await tx.ports.deleteWhere({ node_uuid: uuid, address: mistyped });
}
