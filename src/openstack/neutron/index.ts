// The network interfaces `neutron` and `flat`. It is loaded only when the settings name Neutron.
//
// Guarantees:
// - A move first removes every other connection of the machine, so it is never on two kinds of network at once.
// - A move asks Neutron what the machine has, and does not trust the database for that. So it also finds what a crash,
//   or Ironic, left behind.
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../../base/clock.ts';
import type { BootOffer, Moved, NetworkInterface, NetworkService } from '../../interfaces/network.ts';
import type { CallContext, OpenStackService } from '../../interfaces/openstack.ts';
import { invalid } from '../../model/errors.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { type AgentNetwork, isAgentNetwork, type NetworkPurpose } from '../../model/network-purpose.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import { occupiedStates } from '../../model/tenancy.ts';
import { agentVifs, presentVifs, tenantVifs } from '../../model/vifs.ts';
import { type Cables, mayUseNeutron } from '../../model/wiring.ts';
import {
  type AgentPlace,
  addAgentPorts,
  agentMark,
  bootPorts,
  findPlace,
  fitsPlace,
  type NamedNetwork,
  namedNetwork,
} from './agent-ports.ts';
import { type DhcpOption, type NeutronPort, openNeutron } from './api.ts';
import { isFlat, release, type Site, unbind } from './binding.ts';
import { bootOptions, setBootOptions } from './dhcp.ts';
import { describeVifs } from './network-data.ts';
import { admitVif, bindVifs, findVif, isBoundHere, readyVif, releaseVif } from './tenant-ports.ts';

/** What the machine is connected by: its tenant's VIFs, new ports on a network, or nothing. */
type Goal = 'vifs' | NamedNetwork | 'nothing';

function goalOf(node: Node, cables: Cables, settings: Settings, purpose: NetworkPurpose): Goal {
  if (purpose === 'idle' || purpose === 'isolated') return 'nothing';
  // A running tenant may have detached all its VIFs.
  const needsVif = !occupiedStates.includes(node.provision_state) && node.deploy_interface !== 'fake';
  if (purpose === 'tenant' && needsVif && tenantVifs(cables).length === 0)
    throw invalid("The node has no VIF. Attach the tenant's port in Neutron with `baremetal node vif attach`.");
  if (purpose === 'tenant' || (isFlat(node) && purpose !== 'cleaning' && purpose !== 'inspection')) return 'vifs';
  const named = namedNetwork(node, settings, purpose);
  const hasPorts = bootPorts(node, cables).length > 0;
  if (named && hasPorts) return named;
  // Inspection is how a node gets its ports, so a new machine must be on a network already.
  if (purpose === 'inspection') return 'nothing';
  if (!named) throw invalid(`Set neutron.${purpose}_network, or the node's driver_info.${purpose}_network.`);
  const needs = [bootsFromNetwork(node) && 'pxe_enabled', !isFlat(node) && 'a local_link_connection'].filter(Boolean);
  throw invalid(
    `For the ${purpose} network, the node needs a port${needs.length > 0 ? ` with ${needs.join(' and ')}` : ''}.`,
  );
}

/** Every port in Neutron that has to do with the machine. */
async function surveyPorts(site: Site): Promise<{ agents: NeutronPort[]; vifs: NeutronPort[] }> {
  const { neutron, node, cables } = site;
  const byId = new Map<string, NeutronPort>();
  const add = (ports: NeutronPort[]): void => ports.forEach((port) => byId.set(port.id, port));
  add(await neutron.ports({ 'binding:host_id': node.uuid }));
  add(await neutron.ports({ device_id: node.uuid, device_owner: agentMark.device_owner }));
  const [ours, tenants] = [agentVifs(cables).map(({ id }) => id), tenantVifs(cables).map(({ id }) => id)];
  const unseen = [...ours, ...tenants].filter((id) => !byId.has(id));
  if (unseen.length > 0) add(await neutron.ports({ id: unseen }));
  const isAgents = ({ id, device_owner }: NeutronPort): boolean =>
    !tenants.includes(id) && (device_owner === agentMark.device_owner || ours.includes(id));
  const all = [...byId.values()];
  return {
    agents: all.filter(isAgents),
    vifs: all.filter((port) => !isAgents(port) && (!port['binding:host_id'] || isBoundHere(site, port))),
  };
}

async function move(site: Site, goal: Goal, purpose: NetworkPurpose, options: readonly DhcpOption[]): Promise<Moved> {
  const { neutron, cables } = site;
  const place: AgentPlace | undefined = typeof goal === 'object' ? await findPlace(site, goal) : undefined;
  const { agents, vifs } = await surveyPorts(site);
  const kept = agents.filter((port) => place && fitsPlace(site, place, port));
  await neutron.remove(agents.filter((port) => !kept.includes(port)));
  const attached = tenantVifs(cables);
  for (const port of vifs) {
    const isAttached = attached.some(({ id }) => id === port.id);
    if (!isAttached || purpose === 'idle' || port.network_id === place?.network.id)
      await release(neutron, port, cables);
    else if (goal !== 'vifs') await unbind(neutron, port);
  }
  if (place) return addAgentPorts(site, place, kept, options);
  return { summary: goal === 'vifs' ? await bindVifs(site, attached, options) : 'no port is bound', agentVifs: {} };
}

export function createNeutron(
  service: OpenStackService,
  settings: Settings,
  offerFor: (node: Node) => BootOffer,
): NetworkService {
  const servesBoot = settings['dhcp.dhcp_provider'] === 'neutron';

  async function removeAgentPorts(device_id: string, call: CallContext, before?: () => Promise<void>): Promise<void> {
    const neutron = openNeutron(service, call, before);
    await neutron.remove(await neutron.ports({ ...agentMark, device_id }));
  }

  function bind(node: Node, beforeWrite: () => Promise<void>): NetworkInterface {
    const siteOf = (cables: Cables, call: CallContext): Site => ({
      neutron: openNeutron(service, call, beforeWrite),
      node,
      cables,
      settings,
    });
    const placeOf = (purpose: AgentNetwork): unknown => ({ ...namedNetwork(node, settings, purpose), source: null });
    return {
      // With flat, the agent's port has the MAC address that the next tenant's VIF needs.
      isSame: (one, other) => !isFlat(node) && isDeepStrictEqual(placeOf(one), placeOf(other)),
      plan(cables, purpose) {
        const goal = goalOf(node, cables, settings, purpose);
        // A port that has its boot options from the start is active only when the DHCP server has them too.
        const boots = servesBoot && isAgentNetwork(purpose) && bootsFromNetwork(node);
        return (call) => move(siteOf(cables, call), goal, purpose, boots ? bootOptions(offerFor(node)) : []);
      },
      vifs: {
        async verify(cables, purpose, call) {
          const [site, goal] = [siteOf(cables, call), goalOf(node, cables, settings, purpose)];
          if (typeof goal === 'object') await findPlace(site, goal);
          if (goal === 'vifs') for (const { id } of tenantVifs(cables)) await findVif(site, id);
        },
        admit: (id, cables, project, call) => admitVif(siteOf(cables, call), id, project),
        async plug(vif, cables, connect, call) {
          await (connect ? bindVifs(siteOf(cables, call), [vif], []) : readyVif(siteOf(cables, call), vif));
        },
        unplug: (vif, cables, call) => releaseVif(siteOf(cables, call), vif),
        removeAgentPorts: (call) => removeAgentPorts(node.uuid, call, beforeWrite),
        describe: (vifs, cables, call) => describeVifs(siteOf(cables, call), vifs),
      },
    };
  }

  return {
    bind,
    dhcp: {
      async prepare(node, cables, fromNetwork, call) {
        const ids = (fromNetwork ? presentVifs(cables) : tenantVifs(cables)).map(({ id }) => id);
        if (!servesBoot || !mayUseNeutron(node) || !bootsFromNetwork(node) || ids.length === 0) return;
        await setBootOptions(openNeutron(service, call), ids, fromNetwork ? offerFor(node) : undefined);
        if (fromNetwork) await sleep(settings['neutron.port_setup_delay'] * 1000, call.signal);
      },
    },
    async nodesWithAgentPorts(call) {
      const query = { ...agentMark, fields: ['id', 'device_id'] };
      const ports = await service.list<{ device_id: string }>('/ports', 'ports', call, { query });
      return [...new Set(ports.map((port) => port.device_id))];
    },
    removeAgentPorts,
  };
}
