import { isObject, type JsonObject } from '../../../base/json.ts';
import { lastSegment, listAt, type Resource, textAt } from '../../../protocols/redfish/resource.ts';
import type { Survey } from '../../../protocols/redfish/survey.ts';
import { amountOf, factOf, isFitted, namedApart, told } from './values.ts';

/** As Linux shows it, so that a root device hint fits both inventories. */
function wwnOf({ body }: Resource): string | undefined {
  for (const identifier of listAt(body, 'Identifiers')) {
    const digits =
      textAt(identifier, 'DurableName')
        ?.replace(/^0x|[:-]/gi, '')
        .toLowerCase() ?? '';
    const format = textAt(identifier, 'DurableNameFormat');
    if (!/^([0-9a-f]{16}){1,2}$/.test(digits) || /^0+$/.test(digits)) continue;
    if (format === 'NAA') return `0x${digits.slice(0, 16)}`;
    if (format === 'EUI' || format === 'NGUID') return `eui.${digits}`;
  }
  return undefined;
}

const transports = new Map(
  Object.entries({ NVMe: 'nvme', PCIe: 'nvme', SATA: 'sata', SAS: 'sas', USB: 'usb', FC: 'fc' }),
);
const rotates = new Map(Object.entries({ HDD: true, SMR: true, SSD: false }));

/** `SimpleStorage` mostly repeats the drives with less detail, so it counts only where there are none. */
async function drivesOf(survey: Survey, system: Resource): Promise<Resource[]> {
  const { items: subsystems } = await survey.list(system, 'Storage');
  const drives = (await survey.listEach(subsystems, 'Drives')).filter(isFitted);
  if (drives.length > 0) return drives;
  const { items: controllers } = await survey.list(system, 'SimpleStorage');
  const devices = controllers.flatMap(({ path, body }) =>
    listAt(body, 'Devices')
      .filter(isObject)
      .map((device) => ({ path, body: device })),
  );
  return devices.slice(0, 2000).filter(isFitted);
}

export async function disksOf(survey: Survey, system: Resource): Promise<JsonObject[]> {
  const disks = (await drivesOf(survey, system)).map((drive) => ({
    name: textAt(drive.body, 'Name') ?? lastSegment(drive.path),
    size: amountOf(survey, drive, 'CapacityBytes'),
    model: factOf(drive, 'Model'),
    vendor: factOf(drive, 'Manufacturer'),
    serial: factOf(drive, 'SerialNumber'),
    wwn: wwnOf(drive),
    rotational: rotates.get(textAt(drive.body, 'MediaType') ?? ''),
    tran: transports.get(textAt(drive.body, 'Protocol') ?? ''),
    logical_sectors: amountOf(survey, drive, 'BlockSizeBytes'),
  }));
  return namedApart(disks).map(told);
}
