// Keeps a project from naming loopback, or a link-local address such as a metadata service's, as a BMC.
// An address is judged here, when it is written. Only the Redfish driver also judges what a name resolves to.

import { isIP } from 'node:net';
import { checkHost, HostRefused, offLoopback, plainHost } from '../base/host-rules.ts';
import type { JsonObject } from '../base/json.ts';
import { bmcPlace } from './bmc-secrets.ts';
import { type Caller, cloudProjectOf } from './caller.ts';
import { forbidden } from './errors.ts';
import { agentNetworks } from './network-purpose.ts';
import type { Settings } from './settings/index.ts';
import { isLinked } from './settings/openstack.ts';

/** As a URL reads it, since resolvers also take 127.1 and 0x7f000001. */
function hostIn(place: string): string {
  const [address = ''] = place.split(' ');
  const url = URL.parse(
    address.includes('://') ? address : `http://${isIP(address) === 6 ? `[${plainHost(address)}]` : address}`,
  );
  return url?.hostname ?? address;
}

export function guardProjectBmc(settings: Settings, caller: Caller, before: JsonObject, after: JsonObject): void {
  if (caller.project === null) return;
  // The hook may have passwords of its own, and would then switch any machine that a project names.
  if (after.hook_address != null && after.hook_address !== before.hook_address)
    throw forbidden('Only a role in system scope may set driver_info.hook_address.');
  // The agent's port is made with Wrought's rights, so a project could otherwise join any other project's network.
  const network = agentNetworks
    .map((each) => `${each}_network`)
    .find((key) => after[key] && after[key] !== before[key]);
  if (network && isLinked(settings, 'neutron') && cloudProjectOf(caller) !== null)
    throw forbidden(`Only an administrator may set driver_info.${network}.`);
  for (const protocol of ['redfish', 'ipmi', 'snmp']) {
    const place = bmcPlace(after, protocol);
    if (place === '' || place === bmcPlace(before, protocol)) continue;
    try {
      checkHost(offLoopback(settings['images.tenant_allowed_hosts']), plainHost(hostIn(place)), []);
    } catch (error) {
      if (error instanceof HostRefused)
        throw forbidden(`driver_info.${protocol}_address is refused: ${error.message}.`);
      throw error;
    }
  }
}
