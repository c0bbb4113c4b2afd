import { type Command, Option } from 'commander';

export function addDhcpOptionsCommand(program: Command): void {
  program
    .command('dhcp-options')
    .description("print the lines that make the site's own DHCP server boot machines into Wrought")
    .requiredOption('--url <URL>', "the service's machines.url, such as http://192.0.2.10:7385")
    .option('--tftp <ADDRESS>', "the TFTP server that holds iPXE (default: the URL's host)")
    .addOption(new Option('--format <SERVER>', 'whose syntax').choices(['dnsmasq', 'isc']).default('dnsmasq'))
    .action(async (flags: { url: string; tftp?: string; format: 'dnsmasq' | 'isc' }) => {
      const { checkAddress, checkBootUrl, dnsmasqBootLines, iscBootLines } = await import('../netboot/dhcp/config.ts');
      const url = flags.url.replace(/\/+$/, '');
      checkBootUrl(url, '--url');
      const tftp = checkAddress(flags.tftp ?? new URL(url).hostname, '--tftp');
      console.log((flags.format === 'isc' ? iscBootLines : dnsmasqBootLines)(url, tftp).join('\n'));
    });
}
