// Where an image comes from, and the format and checksum that it must have.

import { rootCertificates } from 'node:tls';
import * as v from 'valibot';
import type { DownloadOptions } from '../../base/download.ts';
import type { HostRules } from '../../base/host-rules.ts';
import type { JsonObject } from '../../base/json.ts';
import { shape } from '../../base/schema.ts';
import type { DataMap } from '../../wire/deploy.ts';
import { choiceParam, countKind, objectParam, readParams, textKind, textParam, textsParam } from '../../wire/params.ts';
import { serviceName } from '../../wire/protocol.ts';
import { invalidParams } from '../../wire/refusal.ts';
import type { CommandContext } from '../kit/context.ts';

export interface ImageSource {
  url: string;
  declaredFormat: string | null;
  algorithm: string;
  checksum: string;
  download: DownloadOptions;
  /** Set when the download leaves out the image's runs of zeros. Says where the downloaded data belongs. */
  map?: Omit<DataMap, 'sha256'>;
}

export function trustOf({ boot, signal }: CommandContext): DownloadOptions {
  return { signal, ca: boot.ca && [...rootCertificates, boot.ca] };
}

/** TLS options for downloading a file from the service itself. */
export function serviceTrustOf(context: CommandContext): DownloadOptions {
  const { boot, signal } = context;
  return boot.authority ? { signal, ca: boot.authority, servername: serviceName } : trustOf(context);
}

export function hostRulesIn(from: JsonObject): HostRules {
  return { allowed: textsParam(from, 'allowed_hosts', []), denied: textsParam(from, 'denied_hosts', []) };
}

const extent = shape({ start: countKind, end: countKind });
const dataOnly = shape({
  url: textKind,
  sha256: textKind,
  size: countKind,
  extents: v.array(extent, 'a list of objects'),
});

function dataOnlyIn(info: JsonObject): Partial<ImageSource> {
  if (info.data_only == null) return {};
  const { url, sha256, size, extents } = readParams(dataOnly, info.data_only);
  const ordered = extents.every(({ start, end }, index) => start < end && end <= (extents[index + 1]?.start ?? size));
  if (!ordered || extents[0]?.start !== 0)
    throw invalidParams('"extents" must start at 0, be in order, and lie within "size".');
  return { url, algorithm: 'sha256', checksum: sha256.toLowerCase(), map: { size, extents } };
}

export function imageSourceOf(info: JsonObject, context: CommandContext): ImageSource {
  const [url] = textsParam(info, 'urls');
  if (!url) throw invalidParams('"urls" must name the image.');
  const proxies = objectParam(info, 'proxies', {});
  const optional = (from: JsonObject, name: string): string | undefined => textParam(from, name, '') || undefined;
  return {
    url,
    declaredFormat: optional(info, 'disk_format') ?? null,
    algorithm: choiceParam(info, 'os_hash_algo', ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512']),
    checksum: textParam(info, 'os_hash_value').toLowerCase(),
    download: {
      ...(info.from_service === true ? serviceTrustOf : trustOf)(context),
      name: 'the image',
      rules: hostRulesIn(info),
      proxies: {
        http: optional(proxies, 'http'),
        https: optional(proxies, 'https'),
        noProxy: optional(info, 'no_proxy'),
      },
    },
    ...dataOnlyIn(info),
  };
}
