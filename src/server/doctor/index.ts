// Checks an installation, whether its service runs or not. It changes nothing, and contacts no machine.
import { checkListenAddress } from '../../api/guards/index.ts';
import { createAuthenticator } from '../../auth/index.ts';
import { silentLogger as log } from '../../base/log.ts';
import { isLoopback } from '../../base/loopback.ts';
import { createDrivers } from '../../drivers/index.ts';
import type { Drivers } from '../../interfaces/drivers.ts';
import type { Settings } from '../../model/settings/index.ts';
import { isLinked, openstackSections } from '../../model/settings/openstack.ts';
import { signInMethods } from '../../model/sign-in.ts';
import { dnsmasqConfig } from '../../netboot/dhcp/config.ts';
import { interfaceAddressOf } from '../../netboot/dhcp/index.ts';
import { checkInspectionSettings } from '../../steps/inspect/index.ts';
import { checkStepSettings } from '../../steps/requested-steps.ts';
import { givenMachinesUrl, machinesAddress, parseAddress, reachable, urlOf } from '../address.ts';
import type { ServeFlags } from '../index.ts';
import { type Installation, locate } from '../open.ts';
import { type CheckResult, checking, type DoctorFinding, failed, passed, warned } from './findings.ts';
import { certificateVerdict, checkPrograms, folderVerdict, ramdiskVerdict } from './host.ts';
import { serviceVerdict } from './openstack.ts';
import { checkRecords } from './records.ts';

export type { DoctorFinding };

async function signInVerdict(settings: Settings, listen: string): Promise<CheckResult> {
  const { host } = parseAddress(listen, '--listen');
  checkListenAddress(settings, host);
  await (await createAuthenticator({ settings, log, findToken: async () => undefined })).close();
  const methods = signInMethods(settings).join(', ') || (settings['api.client_ca_file'] && 'Client certificates');
  if (!methods) return warned(`Anyone who reaches ${listen} can wipe every machine. Set auth_strategy.`);
  if (isLoopback(host)) return passed(`${methods}, on loopback.`);
  if (settings['api.enable_ssl_api'] || settings['oslo_middleware.enable_proxy_headers_parsing'])
    return passed(`${methods}.`);
  return warned('Tokens and passwords cross the network unencrypted. Set api.enable_ssl_api.');
}

function machinesVerdict(settings: Settings, listen: string): CheckResult {
  const address = machinesAddress(settings, parseAddress(listen, '--listen'));
  const url = givenMachinesUrl(settings) ?? urlOf(reachable(address), settings['machines.enable_tls']);
  const dhcp = settings['dhcp.interface'];
  if (dhcp !== null) dnsmasqConfig({ settings, network: interfaceAddressOf(dhcp), url, answersStrangers: false });
  if (!isLoopback(new URL(url).hostname)) return passed(`They are told to call ${url}.`);
  return (dhcp === null ? warned : failed)(`Only lab machines can reach ${url}. For real ones, set machines.listen.`);
}

export async function checkInstallation(flags: ServeFlags): Promise<DoctorFinding[]> {
  const findings: DoctorFinding[] = [];
  const check = checking(findings);
  const found: { installation?: Installation; drivers?: Drivers } = {};
  await check('node', () => {
    const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
    return major > 20 || (major === 20 && minor >= 19)
      ? passed(process.version)
      : failed(`${process.version} is too old. Install 20.19 or later.`);
  });
  await check('settings', async () => {
    const { settings } = (found.installation = locate(flags));
    found.drivers = createDrivers({ settings, log });
    checkStepSettings(settings);
    await checkInspectionSettings(settings);
    return passed(flags.config ? `${flags.config} is valid.` : 'They are valid.');
  });
  const { installation, drivers } = found;
  if (!installation) return findings;
  const { settings, dataDir } = installation;
  const listen = flags.listen ?? '127.0.0.1:6385';
  await check('sign-in', () => signInVerdict(settings, listen));
  for (const section of openstackSections.filter((each) => isLinked(settings, each)))
    await check(section, () => serviceVerdict(settings, section));
  await check('tls', () => certificateVerdict(settings, 'api'));
  await check('machines', () => machinesVerdict(settings, listen));
  await check('machines-tls', () => certificateVerdict(settings, 'machines'));
  await check('data-dir', () => folderVerdict(dataDir));
  const nodes = await checkRecords(check, installation, drivers);
  await check('ramdisk', () => ramdiskVerdict(dataDir));
  await checkPrograms(check, settings, nodes);
  await drivers?.close();
  return findings;
}
