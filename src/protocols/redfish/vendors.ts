// What is known of each vendor's BMCs, with the source of each fact. docs/vendors.md is made from this table.
//
// Most habits are recognised in a BMC's answers (quirks.ts), so they are also handled under any other name. A habit has
// `quirks` only where no answer gives it away, or where knowing it saves a refused request.
import type { JsonObject } from '../../base/json.ts';
import { objectAt, textAt } from './resource.ts';

export interface Quirks {
  /** A boot change without `BootSourceOverrideEnabled` resets it to `Once`. */
  alwaysSendEnabled?: boolean;
  /** A boot change must hold target, enabled and mode. */
  wholeBootChange?: boolean;
  /** The boot target of the virtual CD, where the BMC's list would suggest another. */
  cdTarget?: string;
  /** The target `Pxe` reads back as `UefiBootNext`. */
  showsPxeAsBootNext?: boolean;
  /** SMBIOS shows the SKU as the serial number. */
  serialInSku?: boolean;
  /** Matches the ids of slots that take no medium through Redfish. */
  dudSlots?: RegExp;
  /** Without an apply time, pending settings are never applied. */
  needsApplyTime?: boolean;
  /** A new volume's name goes in `DisplayName`, which must be there. */
  needsDisplayName?: boolean;
  /** A firmware update must name what it is for. */
  namesUpdateTargets?: boolean;
  /** More parameters for a pushed image, by component. */
  updateForm?: Record<string, JsonObject>;
}

export interface Habit {
  does: string;
  /** What Wrought does about it. */
  answer: string;
  source: string;
  /** The switches of `wrought lab --quirks` that imitate it. */
  lab: string[];
  /** Limits `quirks` to some models. A later habit overrides an earlier one. */
  model?: RegExp;
  quirks?: Quirks;
}

export interface Vendor {
  name: string;
  /** Matches the root's `Vendor`, the system's `Manufacturer`, or a key under their `Oem`. Missing for "any". */
  maker?: RegExp;
  habits: Habit[];
}

const github = (path: string): string => `https://github.com/${path}`;
const ironic = (path: string): string => github(`openstack/ironic/blob/master/${path}`);
const sushy = (path: string): string => github(`openstack/sushy/blob/master/${path}`);
const ironicNote = (name: string): string => ironic(`releasenotes/notes/${name}.yaml`);
const sushyNote = (name: string): string => sushy(`releasenotes/notes/${name}.yaml`);
const libredfish = (file: string): string => github(`NVIDIA/libredfish/blob/main/src/${file}`);
const bmcweb = (file: string): string => github(`openbmc/bmcweb/blob/master/redfish-core/lib/${file}`);
const ansible = github('ansible-collections/community.general/blob/main/plugins/module_utils/_redfish_utils.py');

const supermicroForm = (part: string, ...kept: string[]): JsonObject => ({
  '@Redfish.OperationApplyTime': 'Immediate',
  Oem: { Supermicro: { [part]: Object.fromEntries(kept.map((name) => [`Preserve${name}`, true])) } },
});

export const vendors: readonly Vendor[] = [
  {
    name: 'Dell',
    maker: /\bdell\b/i,
    habits: [
      {
        does: "Has the service tag in `SKU`, and the board's number in `SerialNumber`",
        answer: 'Takes the service tag as the serial number',
        source: ironicNote('idrac-inspect-sku-e2a4be33566835fb'),
        lab: ['service-tag'],
        quirks: { serialInSku: true },
      },
      {
        does: 'Misses the virtual CD with the standard override (iDRAC 10, and 9 before 6.00)',
        answer: 'Imports a configuration profile',
        source: ironicNote('fix-redfish-idrac-vmedia-version-range-a083a3385cef4a5d'),
        lab: ['idrac9-cd', 'idrac10-cd'],
      },
      {
        does: 'Refuses that import while a job is in its queue',
        answer: 'Chooses the CD before it stages a change, and waits for a running job',
        source: sushy('sushy/oem/dell/resources/manager/manager.py'),
        lab: ['job-queue'],
      },
      {
        does: 'Also takes the CD as an attribute of the iDRAC',
        answer: 'Uses that if the import is refused',
        source: github('dell/iDRAC-Redfish-Scripting/issues/90'),
        lab: ['cd-by-attribute'],
      },
      {
        does: 'Keeps stale jobs',
        answer: 'Has the step `management.clear_job_queue`',
        source: ironic('ironic/drivers/modules/drac/management.py'),
        lab: ['job-queue'],
      },
      {
        does: 'Takes a boot override only in the settings object (iDRAC 10)',
        answer: 'Tries both places',
        source: github('bmc-toolbox/bmclib/pull/461'),
        lab: ['settings-object', 'settings-object-bare'],
      },
      {
        does: 'Applies BIOS settings only with an apply time',
        answer: 'Sends one',
        source: ansible,
        lab: ['bios-apply-time'],
        quirks: { needsApplyTime: true },
      },
      {
        does: 'Refuses `If-Match` on an action',
        answer: 'Sends none at first',
        source: github('ironcore-dev/metal-operator/issues/1015'),
        lab: ['etag-refused'],
      },
      {
        does: 'Refuses `On` just after a power-off',
        answer: 'Tries again',
        source: ironicNote('redfish-power-on-conflict-retry-76f84c2f6f6e5d4a'),
        lab: ['power-on-conflict'],
      },
      {
        does: 'Answers `SYS518` between operations',
        answer: 'Tries again',
        source: sushyNote('fix-retry_volume_operation-on_sys518-009f2b16e5c38a27'),
        lab: ['busy-after-writes'],
      },
      {
        does: 'Needs a restart for each RAID change',
        answer: 'Makes one change at a time',
        source: ironicNote('fix-redfish-raid-onreset-workflow-bfa44de6b0263a1f'),
        lab: ['raid-on-reset'],
      },
      {
        does: 'Needs its controller in RAID mode',
        answer: 'Converts the controller and its drives',
        source: ironicNote('fix-idrac-redfish-controller-mode-7b55c58d09240d3c'),
        lab: ['raid-unprepared'],
      },
      {
        does: 'Forgets a task that has ended',
        answer: 'Asks the job queue, and reads the result back',
        source: ironicNote('fix-dell-silent-failure-b6c93f5434e8311a'),
        lab: ['tasks-vanish'],
      },
    ],
  },
  {
    name: 'HPE',
    maker: /\bhpe?\b/i,
    habits: [
      {
        does: 'Names a new RAID volume by `DisplayName`',
        answer: 'Sends that, in place of `Name`',
        source: github(
          'HewlettPackard/ilo-redfish-emulator/blob/main/src/api_emulator/redfish/system_storage_volume_api.py',
        ),
        lab: [],
        quirks: { needsDisplayName: true },
      },
      {
        does: 'Shows no storage or cards until the machine is on and it has found them',
        answer: 'Starts the machine, never from its disk, and waits',
        source:
          'https://servermanagementportal.ext.hpe.com/docs/references_and_material/blogposts/etc/masterserverstates/masterserverstates',
        lab: ['devices-need-power'],
      },
      {
        does: 'Answers `ResourceNotReadyRetry` for a controller without power',
        answer: 'The same',
        source: github(
          'HewlettPackard/ilo-redfish-emulator/blob/main/src/api_emulator/redfish/system_storage_instance_api.py',
        ),
        lab: ['devices-not-ready'],
      },
      {
        does: 'Refuses `Inserted` when a slot is patched (iLO 4)',
        answer: 'Sends the image alone',
        source: ansible,
        lab: ['media-by-bare-patch'],
      },
      {
        does: 'Makes no task for a firmware update, and shows its progress in the update service',
        answer: 'Follows it there',
        source: github(
          'HewlettPackard/ilo-redfish-emulator/blob/main/mockups/DL325_Gen10Plus_FC/SchemaStore/en/HpeiLOUpdateServiceExt.json/index.json',
        ),
        lab: ['update-without-task'],
      },
      {
        does: 'Refuses boot changes during the self-test',
        answer: 'Tries again',
        source: ironicNote('redfish-post-boot-retry-8da100f84e6fcacf'),
        lab: ['busy-in-self-test'],
      },
      {
        does: 'Refuses a power request soon after another',
        answer: 'Tries again',
        source: sushyNote('retry-ilo-not-ready-error-0b4dce882282eaac'),
        lab: ['power-too-soon'],
      },
      {
        does: 'Refuses an action without a body',
        answer: 'Sends `{}`',
        source: sushyNote('fix-eject-media-empty-dict-573b4c9e06f52ce7'),
        lab: ['actions-need-body'],
      },
    ],
  },
  {
    name: 'Lenovo',
    maker: /lenovo/i,
    habits: [
      {
        does: 'Has no actions for media',
        answer: 'Patches the slot',
        source: sushyNote('fix-virtual-media-fallback-15a559414a65c014'),
        lab: ['media-by-patch'],
      },
      {
        does: 'Lists slots that take no medium',
        answer: 'Tries those last',
        source: ansible,
        lab: ['dud-slots'],
        quirks: { dudSlots: /^(RDOC|Remote)/ },
      },
      {
        does: 'Refuses a stale ETag',
        answer: 'Reads it again',
        source: github('FuturFusion/operations-center/issues/1040'),
        lab: ['etag-required'],
      },
    ],
  },
  {
    name: 'Supermicro',
    maker: /supermicro/i,
    habits: [
      {
        does: 'Answers 200 to a boot override, which then reads `Disabled`',
        answer: 'Tries other forms, and fails before any power-on',
        source: github('bmc-toolbox/bmclib/pull/459'),
        lab: ['ignores-partial-override', 'ignores-override'],
      },
      {
        does: 'Resets the override to `Once` if that property is left out',
        answer: 'Always sends it',
        source: ironicNote('supermicro-redfish-override-enabled-aa51686ed33d3061'),
        lab: ['resets-enabled'],
        quirks: { alwaysSendEnabled: true },
      },
      {
        does: 'Resets the boot mode if it is left out',
        answer: 'Reads it back, and sends it too',
        source: github('DMTF/Redfishtool/pull/106'),
        lab: ['device-changes-mode'],
      },
      {
        does: 'Shows `Pxe` as `UefiBootNext`',
        answer: 'Looks the boot option up',
        source: libredfish('supermicro.rs'),
        lab: ['pxe-as-boot-next'],
        quirks: { showsPxeAsBootNext: true },
      },
      {
        does: 'Boots the virtual CD as `UsbCd`',
        answer: 'Prefers that target',
        source: sushyNote('change-bootdev-smc-ab30317eaf5c37d9'),
        lab: ['usb-cd'],
        quirks: { cdTarget: 'UsbCd' },
      },
      {
        does: 'Boots it as `Cd` on the ARS-111GL-NHR',
        answer: 'Goes by the model',
        source: sushyNote('supermicro-vmedia-dev-workaround-cc7a870c9a99d92b'),
        lab: [],
        model: /ARS-111GL-NHR/i,
        quirks: { cdTarget: 'Cd' },
      },
      {
        does: 'Refuses optional parameters of InsertMedia',
        answer: 'Sends none at first',
        source: sushyNote('fix-insert-media-payload-b5d4c707f81d9603'),
        lab: ['no-media-defaults'],
      },
      {
        does: 'Answers 401 at its session service, but takes basic authentication',
        answer: 'Uses that',
        source: github('stmcginnis/gofish/issues/102'),
        lab: ['basic-only'],
      },
      {
        does: 'Needs the target of a firmware update, and is told which settings to keep',
        answer: 'Takes a target from its list, and keeps the settings',
        source: libredfish('supermicro.rs'),
        lab: ['lists-update-targets'],
        quirks: {
          namesUpdateTargets: true,
          updateForm: {
            bios: supermicroForm('BIOS', 'ME', 'NVRAM', 'SMBIOS'),
            bmc: supermicroForm('BMC', 'Cfg', 'Sdr', 'Ssl'),
          },
        },
      },
    ],
  },
  {
    name: 'OpenBMC',
    maker: /openbmc/i,
    habits: [
      {
        does: 'Mounts only `https` and `smb` media',
        answer: 'Offers HTTPS first, on the same port as HTTP',
        source: bmcweb('virtual_media.hpp'),
        lab: ['https-media-only'],
      },
      {
        does: 'Signs in with `PasswordChangeRequired`, then refuses all else',
        answer: 'Says how to change the password',
        source: bmcweb('redfish_sessions.hpp'),
        lab: ['password-change-required'],
      },
    ],
  },
  {
    name: 'AMI',
    maker: /\bAMI\b|american megatrends|asrock/i,
    habits: [
      {
        does: 'Refuses a partial boot change',
        answer: 'Sends target, enabled and mode',
        source: ironicNote('redfish-full-boot-payload-asrockrack-79a9291da8ec5a50'),
        lab: ['whole-boot-change'],
        quirks: { wholeBootChange: true },
      },
      {
        does: 'Takes BIOS settings at `Bios/SD`, which nothing links to (Gigabyte)',
        answer: 'Looks there',
        source: github('ansible-collections/community.general/issues/6433'),
        lab: ['bios-settings-unlinked'],
      },
    ],
  },
  {
    name: 'Huawei',
    maker: /huawei|xfusion/i,
    habits: [
      {
        does: 'Wants `If-Match` on an action',
        answer: "Sends the ETag of the action's resource",
        source: github('ansible/ansible/issues/60031'),
        lab: ['etag-on-actions'],
      },
      {
        does: 'Has its own action for media, `VmmControl`',
        answer: 'Uses that action',
        source: github('IamFive/Huawei-iBMC-Cmdlets/blob/master/scripts/Deploy.ps1'),
        lab: ['media-by-vmm-control'],
      },
      {
        does: 'Links to its manager as `Managers`',
        answer: 'Follows that link',
        source: sushyNote('retry-on-missing-managedby-b2a5240eab8b4262'),
        lab: [],
      },
    ],
  },
  {
    name: 'Cisco',
    maker: /cisco/i,
    habits: [
      {
        does: 'Has slots for `DVD` only',
        answer: 'Accepts them',
        source: ironicNote('handle-dvd-only-vmedia-f4971a013a8aafd0'),
        lab: ['dud-slots'],
      },
      {
        does: 'Lists slots that take no medium',
        answer: 'Tries the next slot',
        source: ironicNote('cisco-c845a-vmedia-fix-b98a4fadd58a106d'),
        lab: ['dud-slots'],
      },
    ],
  },
  {
    name: 'Fujitsu',
    maker: /fujitsu|fsas/i,
    habits: [
      {
        does: 'Wants the ETag of the body, `@odata.etag`, as `If-Match`',
        answer: 'Tries that one too',
        source: github('mmurayama/fujitsu-redfish-samples/blob/master/scripts/set_system_led_status.py'),
        lab: ['etag-in-body'],
      },
    ],
  },
  {
    name: 'Others',
    habits: [
      {
        does: 'Answers an action with a task, which fails',
        answer: "Fails with the task's message",
        source: github('stmcginnis/gofish/pull/419'),
        lab: ['actions-as-tasks', 'action-tasks-fail'],
      },
      {
        does: 'Hands a task over to a job',
        answer: 'Follows the job',
        source: libredfish('standard.rs'),
        lab: ['tasks-become-jobs'],
      },
      {
        does: 'Keeps a firmware task at `Starting` until the machine restarts',
        answer: 'Restarts it after 30 s',
        source: ironic('ironic/drivers/modules/redfish/firmware.py'),
        lab: ['update-waits-at-starting'],
      },
      {
        does: 'Answers 401 to `/redfish/v1/`, and 200 without the slash (Nettrix)',
        answer: 'Tries both',
        source: github('stmcginnis/gofish/issues/190'),
        lab: ['root-without-slash'],
      },
      {
        does: "Gives a session's `Location` as a relative path",
        answer: 'Logs out at the right one',
        source: github('DMTF/python-redfish-library/issues/73'),
        lab: ['relative-locations'],
      },
      {
        does: 'Refuses an apply time for BIOS settings',
        answer: 'Sends none',
        source: github('bmc-toolbox/bmclib/commit/dd57d7c47294eddc6847b6035ded06f4524d052a'),
        lab: ['refuses-apply-time'],
      },
      {
        does: 'Shows every override as `Continuous`',
        answer: 'Accepts that, and clears it by choosing the disk',
        source: github('kubevirtbmc/kubevirtbmc/issues/165'),
        lab: ['always-continuous'],
      },
      {
        does: 'Refuses `Continuous`',
        answer: 'Sets the device before each start',
        source: ironicNote('redfish-sadness-6e2a37b3f45ef1aa'),
        lab: ['no-continuous'],
      },
      {
        does: 'Shows a new boot mode or Secure Boot state only after a restart',
        answer: 'Reads it back then',
        source: ironicNote('uefi-and-secureboot-waits-a783215327164e2c'),
        lab: ['changes-after-reboot'],
      },
    ],
  },
];

export function quirksOf(root: JsonObject, system: JsonObject): Quirks {
  const oems = [root, system].flatMap((each) => Object.keys(objectAt(each, 'Oem')));
  const names = [textAt(root, 'Vendor'), textAt(system, 'Manufacturer'), ...oems].join(' ');
  const habits = vendors
    .flatMap(({ maker, habits }) => (maker?.test(names) ? habits : []))
    .filter(({ model }) => model?.test(textAt(system, 'Model') ?? '') ?? true);
  return Object.assign({}, ...habits.map(({ quirks }) => quirks)) as Quirks;
}
