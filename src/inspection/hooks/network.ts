import { type Json, type JsonObject, objectIn, objectsIn } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import { normalizeMac } from '../../model/mac.ts';
import { tenantStates } from '../../model/states.ts';
import { inNetwork, isLoopbackAddress, withoutZone } from '../kit/addresses.ts';
import { type DraftPort, type InspectionDraft, newPort } from '../kit/draft.ts';
import { parseLldp } from '../kit/lldp.ts';
import { arrayAt, objectsAt, putAt, stringAt, valueAt } from '../kit/values.ts';
import type { Hook, HookInput } from './hook.ts';

/** Null for a value that is no NIC's MAC: a Fibre Channel name, all zeros, or the broadcast address. */
export function macOf(nic: JsonObject): string | null {
  const mac = normalizeMac(stringAt(nic, 'mac_address') ?? '');
  return mac === null || /^(00:){5}00$|^(ff:){5}ff$/.test(mac) ? null : mac;
}

/** The link from host to BMC, which has the same MAC on every server of some vendors. */
export function isBmcLink(nic: JsonObject): boolean {
  return nic.pxe_enabled !== true && ['cdc_ether', 'cdc_eem', 'rndis_host'].includes(stringAt(nic, 'driver') ?? '');
}

function bootMac({ inventory }: InspectionDraft): string | null {
  // PXELINUX writes the hardware type first, and dashes: 01-aa-bb-cc-dd-ee-ff.
  const given = stringAt(inventory, 'boot', 'pxe_interface') ?? '';
  return normalizeMac(given.replaceAll('-', ':').slice(-17));
}

const addressesOf = (nic: JsonObject): string[] =>
  [stringAt(nic, 'ipv4_address'), stringAt(nic, 'ipv6_address')].flatMap((each) => (each ? withoutZone(each) : []));

/** The NICs that validate-interfaces left under this key. */
function nicsUnder(draft: InspectionDraft, key: 'all_interfaces' | 'valid_interfaces'): JsonObject[] {
  return objectsIn(Object.values(objectIn(draft.plugin_data[key])));
}

function nicsWithPorts(draft: InspectionDraft): { nic: JsonObject; port: DraftPort }[] {
  const byAddress = new Map<string | null, DraftPort>(draft.ports.map((port) => [port.address, port]));
  return nicsUnder(draft, 'all_interfaces').flatMap((nic) => {
    const port = byAddress.get(macOf(nic));
    return port ? [{ nic, port }] : [];
  });
}

function usableNics(draft: InspectionDraft): [string, JsonObject][] {
  const booted = bootMac(draft);
  return objectsAt(draft.inventory, 'interfaces').flatMap((nic): [string, JsonObject][] => {
    const [name, given, mac] = [stringAt(nic, 'name'), stringAt(nic, 'mac_address'), macOf(nic)];
    if (!name || !given) return [];
    if (mac === null) {
      if (name !== 'lo')
        draft.warnings.push(`NIC ${clip(name, 60)} is skipped: ${clip(given, 80)} is not a MAC address.`);
      return [];
    }
    const ipv6 = stringAt(nic, 'ipv6_address');
    return [[name, { ...nic, pxe_enabled: mac === booted, ipv6_address: ipv6 ? withoutZone(ipv6) : null }]];
  });
}

export const validateInterfaces: Hook = {
  early: true,
  run(draft, { settings }) {
    const policy = settings['inspector.add_ports'];
    const [all, booted] = [usableNics(draft), bootMac(draft)];
    const valid = all.filter(([name, nic]) => {
      const [ip] = addressesOf(nic);
      if (name === 'lo' || (ip && isLoopbackAddress(ip)) || isBmcLink(nic)) return false;
      if (policy === 'active') return ip !== undefined;
      return policy !== 'pxe' || booted === null || nic.pxe_enabled === true;
    });
    if (all.length === 0) draft.warnings.push('No NIC was found, so no port is made.');
    else if (valid.length === 0) draft.warnings.push(`No NIC fits inspector.add_ports=${policy}, so no port is made.`);
    draft.plugin_data.all_interfaces = Object.fromEntries(all);
    draft.plugin_data.valid_interfaces = structuredClone(Object.fromEntries(valid));
    draft.plugin_data.macs = valid.map(([, nic]) => nic.mac_address ?? null);
  },
};

function dropStalePorts(draft: InspectionDraft, { settings, incomplete }: HookInput): void {
  const policy = settings['inspector.keep_ports'];
  // Keep the ports of a node with a tenant, whose network depends on them, and after an incomplete inventory.
  if (policy === 'all' || incomplete || tenantStates.includes(draft.node.provision_state)) return;
  const kept = new Set(nicsUnder(draft, policy === 'present' ? 'all_interfaces' : 'valid_interfaces').map(macOf));
  if (kept.size > 0) draft.ports = draft.ports.filter((port) => kept.has(port.address));
}

export const portsHook: Hook = {
  needs: 'validate-interfaces',
  run(draft, input) {
    const { settings, source } = input;
    const booted = bootMac(draft);
    // If a BMC doesn't say which NIC boots, any of them may.
    const bootNicUnknown = source === 'bmc' && booted === null;
    const anyMayBoot = bootNicUnknown && !draft.ports.some((port) => port.pxe_enabled);
    const wanted = settings['inspector.add_ports'] === 'disabled' ? [] : nicsUnder(draft, 'valid_interfaces');
    const known = new Set(draft.ports.map((port) => port.address));
    for (const mac of new Set(wanted.map(macOf))) {
      if (mac === null || known.has(mac)) continue;
      draft.ports.push(newPort(mac, anyMayBoot || mac === booted));
    }
    dropStalePorts(draft, input);
    if (settings['inspector.update_pxe_enabled'] && !bootNicUnknown) {
      for (const port of draft.ports) port.pxe_enabled = port.address === booted;
    }
    for (const { nic, port } of nicsWithPorts(draft)) {
      if (stringAt(nic, 'client_id')) port.extra['client-id'] = nic.client_id;
    }
  },
};

export const physicalNetwork: Hook = {
  needs: 'validate-interfaces',
  run(draft, { settings }) {
    const networks = Object.entries(settings['inspector.physical_network_cidr_map']);
    for (const { nic, port } of nicsWithPorts(draft)) {
      const [match] = addressesOf(nic).flatMap((ip) => networks.filter(([network]) => inNetwork(ip, network)));
      if (match) port.physical_network = match[1];
    }
  },
};

function rawLldp(draft: InspectionDraft, nic: JsonObject): Json[] {
  const collected = arrayAt(draft.plugin_data, 'lldp_raw', stringAt(nic, 'name') ?? '');
  return collected.length > 0 ? collected : arrayAt(nic, 'lldp');
}

export const lldp: Hook = {
  run(draft) {
    // Take one NIC per name. The raw data is keyed by name, and would otherwise be parsed again for each duplicate.
    const nics = new Map(objectsAt(draft.inventory, 'interfaces').map((nic) => [stringAt(nic, 'name'), nic]));
    for (const [name, nic] of nics) {
      if (!name) continue;
      const { values, unreadable } = parseLldp(rawLldp(draft, nic));
      if (unreadable > 0) draft.warnings.push(`${unreadable} LLDP fields of NIC ${clip(name, 60)} could not be read.`);
      if (Object.keys(values).length > 0) putAt(draft.plugin_data, ['parsed_lldp', name], values);
    }
  },
};

export const localLinkConnection: Hook = {
  needs: 'validate-interfaces',
  run(draft) {
    for (const { nic, port } of nicsWithPorts(draft)) {
      const raw = rawLldp(draft, nic);
      // A BMC reports LLDP already decoded.
      const heard =
        raw.length > 0 ? parseLldp(raw).values : valueAt(draft.plugin_data, 'parsed_lldp', stringAt(nic, 'name') ?? '');
      const found = {
        switch_id: normalizeMac(stringAt(heard, 'switch_chassis_id') ?? ''),
        port_id: stringAt(heard, 'switch_port_id'),
        switch_info: stringAt(heard, 'switch_system_name'),
      };
      for (const [key, value] of Object.entries(found)) if (value) port.local_link_connection[key] ??= value;
    }
  },
};
