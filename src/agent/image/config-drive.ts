import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { collect } from '../../base/collect.ts';
import { openDownload } from '../../base/download.ts';
import { codeOf } from '../../base/text.ts';
import { mib } from '../disk/access.ts';
import type { CommandContext } from '../kit/context.ts';
import { serviceTrustOf } from './image-source.ts';

export const configDriveLabel = 'config-2';

const tooLarge = 'The config drive is larger than 64 MiB.';

async function fetchEncoded(address: string, sectorSize: number, context: CommandContext): Promise<string> {
  const url = sectorSize === 512 ? address : `${address}${address.includes('?') ? '&' : '?'}sector_size=${sectorSize}`;
  const { chunks } = await openDownload(url, { ...serviceTrustOf(context), name: 'the config drive' });
  return (await collect(chunks, 96 * mib, tooLarge)).toString('latin1');
}

/** The drive's file system, from gzip and base64 or from a URL that serves those. */
export async function loadConfigDrive(given: string, sectorSize: number, context: CommandContext): Promise<Buffer> {
  const encoded = /^https?:\/\//.test(given) ? await fetchEncoded(given, sectorSize, context) : given;
  // The limit is 8 MiB above 64 MiB, because a FAT drive is larger than an ISO with the same files.
  const drive = await promisify(gunzip)(Buffer.from(encoded, 'base64'), { maxOutputLength: 72 * mib }).catch(
    (error: unknown) => {
      throw new Error(codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge : 'The config drive is not gzip in base64.');
    },
  );
  if (sectorSize > 2048 && drive.toString('latin1', 0x8001, 0x8006) === 'CD001')
    throw new Error(`The config drive is an ISO, which can't be mounted from ${sectorSize}-byte sectors. Use FAT.`);
  return drive;
}
