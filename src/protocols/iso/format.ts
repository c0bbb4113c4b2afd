// What the ISO 9660 writer and reader agree on (ECMA-119, with Joliet for long names).

export const sectorSize = 2048;
export const firstDescriptorSector = 16;
export const descriptorTypes = { primary: 1, supplementary: 2, end: 255 } as const;
export const magic = 'CD001';
export const jolietEscape = '%/E';

/** Offsets in a volume descriptor. */
export const descriptorField = { label: 40, escape: 88, root: 156 } as const;

/** Offsets in a directory record. */
export const recordField = { sector: 2, size: 10, flags: 25, nameLength: 32, name: 33 } as const;
export const directoryFlag = 2;

export const toUtf16be = (text: string): Buffer => Buffer.from(text, 'utf16le').swap16();
export const sectorsFor = (bytes: number): number => Math.ceil(bytes / sectorSize);
