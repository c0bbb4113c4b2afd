import { isRange } from '../../base/host-rules.ts';
import { type InterfaceKind, interfaceKinds } from '../node.ts';
import { checkedList, choice, fakeDelay, flag, integer, list, type Setting, seconds, text } from './kinds.ts';

type InterfaceSettings = { [K in InterfaceKind as `enabled_${K}_interfaces`]: Setting<readonly string[] | null> } & {
  [K in InterfaceKind as `default_${K}_interface`]: Setting<string | null>;
};

const interfaceSettings = Object.fromEntries(
  interfaceKinds.flatMap((kind): [string, Setting<unknown>][] => [
    [`enabled_${kind}_interfaces`, list(null, `The ${kind} interfaces that nodes may use. By default all.`)],
    [
      `default_${kind}_interface`,
      text(null, `The ${kind} interface of a node that names none. By default the first of its hardware type.`),
    ],
  ]),
) as InterfaceSettings;

function peers(help: string): Setting<readonly string[]> {
  return checkedList(
    help,
    (entry) => isRange(entry) || /^uid:(0|[1-9]\d*)$/.test(entry),
    'addresses, ranges such as 10.0.0.0/24, or users such as uid:162',
  );
}

export const hardwareSettings = {
  enabled_hardware_types: list(null, 'The hardware types (drivers) that nodes may use. By default all.'),
  ...interfaceSettings,
  'bmc.max_requests': integer(
    4,
    'How many requests this conductor sends to one BMC at once. Others wait their turn.',
    1,
    64,
  ),
  'redfish.auth_type': choice(['auto', 'session', 'basic'], 'auto', 'How to sign in, where driver_info does not say.'),
  'redfish.verify_ca': text(
    null,
    "A PEM file or folder with the authority of BMCs' certificates, where driver_info names none.",
  ),
  'redfish.connect_timeout': integer(
    30,
    'Seconds to wait for a connection to a BMC, and again for its TLS handshake.',
    1,
    3600,
  ),
  'redfish.read_timeout': integer(60, 'Seconds to wait for the whole of an answer.', 1, 3600),
  'redfish.connection_attempts': integer(
    5,
    'Tries for a request that meets a dropped connection or a server error.',
    1,
    100,
  ),
  'redfish.busy_timeout': seconds(60, 'How long a call waits for a BMC that is busy, or slow to take a medium.'),
  'redfish.boot_mode_config_timeout': seconds(
    900,
    'How long a new boot mode or secure boot state may take to show after a restart.',
  ),
  'redfish.job_poll_interval': seconds(5, 'How often a BIOS, RAID or firmware step looks at the BMC.'),
  'redfish.job_timeout': seconds(7200, 'How long one job of a BMC may take, with its restart.'),
  'redfish.self_test_timeout': seconds(
    1800,
    'How long a restart is given to apply a change, while no agent calls and the BMC reports no self-test.',
  ),
  'redfish.settle_timeout': seconds(120, 'How long a BMC is given to show a change once the agent has called.'),
  'redfish.firmware_transfer': choice(
    ['auto', 'url', 'push'],
    'auto',
    'Whether a BMC fetches a firmware image (url) or is sent it (push).',
  ),
  'redfish.firmware_update_wait_unresponsive_bmc': seconds(
    300,
    'How long an updated BMC that still shows its old version is expected to restart.',
  ),
  'redfish.firmware_update_nic_starting_wait': seconds(
    30,
    'How long a job may stay at Starting before the machine is restarted for it.',
  ),
  'redfish.firmware_update_required_successes': integer(3, 'Good reads in a row that show an updated BMC steady.', 1),
  'redfish.firmware_update_validation_interval': seconds(30, 'The time between those reads.'),
  'ipmi.command_retry_timeout': integer(60, 'Seconds for which a BMC that is silent or busy is tried again.', 1, 3600),
  'ipmi.disable_boot_timeout': flag(true, 'Ask the BMC not to forget the boot device after a minute.'),
  'console.socat_address': text('127.0.0.1', 'The address on which `ipmitool-socat` consoles listen.'),
  'console.allowed_proxies': peers(
    "Who may open those consoles besides the service's own user and root: addresses, ranges, or uid:N for a user of this host.",
  ),
  'snmp.udp_transport_timeout': seconds(1, 'How long to wait for each answer of a PDU.'),
  'snmp.udp_transport_retries': integer(5, 'How often a request to a PDU is repeated.', 0, 100),
  'snmp.reboot_delay': seconds(5, 'The pause before an outlet is switched on, in which a power supply drains.'),
  'fake.power_delay': fakeDelay('power'),
  'fake.boot_delay': fakeDelay('boot'),
  'fake.management_delay': fakeDelay('management'),
  'fake.vendor_delay': fakeDelay('vendor'),
};
