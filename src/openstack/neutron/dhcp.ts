// The DHCP provider `neutron`: a port's `extra_dhcp_opts` tell the machine what to boot.
import { isIPv4, isIPv6 } from 'node:net';
import type { BootOffer } from '../../interfaces/network.ts';
import type { DhcpOption, Neutron, NeutronPort } from './api.ts';

/** Ironic's names too, so that the options it left are replaced. Neutron's DHCP servers set the tags for iPXE. */
const bootOptionNames = /^((tag:!?ipxe6?,)?(59|67)|!175,(59|67)|60|66|150|255)$/;

export function bootOptions({ loader, tftpServer, script, versions }: BootOffer): DhcpOption[] {
  const file = (code: number, tag: string, first: string): [string, string][] =>
    script
      ? [
          [`tag:!${tag},${code}`, first],
          [`tag:${tag},${code}`, script],
        ]
      : [[`${code}`, first]];
  // 255 is dnsmasq's name for the next-server field. It and 150 take only an address.
  const serverCodes = tftpServer === undefined ? [] : isIPv4(tftpServer) ? ['66', '150', '255'] : ['66'];
  const host = tftpServer && isIPv6(tftpServer) ? `[${tftpServer}]` : tftpServer;
  const byVersion = {
    4: [
      ...file(67, 'ipxe', loader),
      ...(tftpServer ? serverCodes.map((code) => [code, tftpServer] as const) : [['60', 'HTTPClient'] as const]),
    ],
    6: file(59, 'ipxe6', host ? `tftp://${host}/${loader}` : loader),
  };
  return versions.flatMap((ip_version) =>
    byVersion[ip_version].map(([opt_name, opt_value]) => ({ opt_name, opt_value, ip_version })),
  );
}

const isSameOption = (one: DhcpOption, other: DhcpOption): boolean =>
  one.opt_name === other.opt_name && one.ip_version === other.ip_version;

/** The update that removes every boot option but `kept`. Neutron keeps an option that an update doesn't name. */
export const withoutBootOptions = (port: NeutronPort, kept: readonly DhcpOption[] = []): DhcpOption[] =>
  (port.extra_dhcp_opts ?? [])
    .filter((option) => bootOptionNames.test(option.opt_name) && !kept.some((each) => isSameOption(each, option)))
    .map((option) => ({ ...option, opt_value: null }));

/** Those of `wanted` that the port does not have. */
export const lackingOptions = (port: NeutronPort, wanted: readonly DhcpOption[]): DhcpOption[] =>
  wanted.filter(
    (option) =>
      !port.extra_dhcp_opts?.some((each) => isSameOption(each, option) && each.opt_value === option.opt_value),
  );

/** Without an offer, the ports lose their boot options. */
export async function setBootOptions(neutron: Neutron, ids: string[], offer: BootOffer | undefined): Promise<void> {
  const ports = await neutron.ports({ id: ids });
  const versionsOf = (port: NeutronPort): number[] => port.fixed_ips.map((ip) => (isIPv4(ip.ip_address) ? 4 : 6));
  if (offer && !offer.versions.some((version) => ports.flatMap(versionsOf).includes(version))) {
    throw new Error(
      `The machine boots from the network, but Neutron gave it no IPv${offer.versions.join(' or IPv')} address with which to reach machines.url.`,
    );
  }
  const wanted = offer ? bootOptions(offer) : [];
  const changesFor = (port: NeutronPort): DhcpOption[] => [
    ...withoutBootOptions(port, wanted),
    ...lackingOptions(port, wanted),
  ];
  for (const port of ports.filter((each) => changesFor(each).length > 0)) {
    const after = await neutron.update(port.id, { extra_dhcp_opts: changesFor(port) });
    if (changesFor(after).length > 0) throw new Error(`Neutron's port ${port.id} did not take its DHCP options.`);
  }
}
