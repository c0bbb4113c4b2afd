import { join } from 'node:path';
import { realInterval, toRealMs } from '../base/clock.ts';
import { openDownload } from '../base/download.ts';
import type { Json } from '../base/json.ts';
import { createLimiter } from '../base/limiter.ts';
import type { Logger } from '../base/log.ts';
import { messageOf } from '../base/text.ts';
import type { Images } from '../interfaces/images.ts';
import { diskInstanceOf } from '../model/instance/instance.ts';
import { isGlanceImage, isSwiftObject } from '../model/instance/references.ts';
import type { Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import { checkInitiator } from '../protocols/iscsi/index.ts';
import { createTurns } from '../protocols/turns.ts';
import { createCache } from './cache/cache.ts';
import { keepImages } from './cache/index.ts';
import type { CachedImage } from './cache/intake.ts';
import { encodeConfigDrive, examineConfigDrive, isAddress } from './config-drive/index.ts';
import { deliverImages } from './delivery.ts';
import { type Access, accessFor, accessTo, type Source } from './sources/access.ts';
import { withDownload } from './sources/download-once.ts';
import { checkHandedOn } from './sources/handed-on.ts';
import { builtInSources, findSource } from './sources/index.ts';
import { type OwnEndpoints, tenantBars } from './sources/tenant-bar.ts';

export interface ImagesOptions {
  settings: Settings;
  dataDir: string;
  log: Logger;
  installation: OwnEndpoints;
  /** Further places that images come from, asked after the built-in ones. */
  sources?: readonly Source[];
}

const sweepMs = 60_000;
/** Each config drive is held in memory in several copies. */
const configDrivesAtOnce = 8;

type Upkeep = { relieveDisk: () => Promise<void>; close(): Promise<void> };

export function createImages({ settings, dataDir, log, installation, sources = [] }: ImagesOptions): Images & Upkeep {
  const cache = createCache<CachedImage>({
    folder: join(dataDir, 'image-cache'),
    limit: settings['pxe.image_cache_size'] * 2 ** 20,
    lifetimeMs: settings['pxe.image_cache_ttl'] * 60_000,
    concurrency: settings.image_download_concurrency,
    log,
  });
  // Separate limits, so that a slow server can't delay the drives that need no download.
  const [fetchedDrives, givenDrives] = [createLimiter(configDrivesAtOnce), createLimiter(configDrivesAtOnce)];
  // One server may use at most half of the download slots.
  const driveServers = createTurns(configDrivesAtOnce / 2);
  const inDriveTurn = <T>(value: Json, work: () => Promise<T>, signal: AbortSignal): Promise<T> =>
    typeof value === 'string' && isAddress(value)
      ? driveServers(URL.parse(value)?.host ?? '', () => fetchedDrives.run(work, signal), signal)
      : givenDrives.run(work, signal);
  let hasInitiator = false;
  const tenantBar = tenantBars(installation, settings['images.tenant_allowed_hosts']);
  const builtIn = builtInSources(settings['conductor.file_url_allowed_paths'] ?? [join(dataDir, 'images')]);
  const access = (node: Node): Promise<Access> => accessFor(node, settings, [...builtIn, ...sources], tenantBar);
  const kept = keepImages(cache, access);
  const sweeper = realInterval(
    () => {
      kept.sweep().catch((error: unknown) => log.warn({ error: messageOf(error) }, 'Could not sweep the image cache'));
    },
    Math.max(100, toRealMs(sweepMs)),
  ).unref();

  return {
    ...kept,
    ...deliverImages(kept, settings),
    async prepare(node, signal, tell) {
      if (node.deploy_interface === 'iscsi' && !hasInitiator)
        await checkInitiator(signal).then(() => (hasInitiator = true));
      return kept.prepare(node, signal, tell);
    },
    async imageTypeOf(node, signal) {
      const source = node.instance_info.image_source;
      return isGlanceImage(source) ? (await findSource(source, await access(node), signal)).imageType : undefined;
    },
    async originOf(node, signal) {
      const { origin } = await findSource(diskInstanceOf(node, settings).image.source, await access(node), signal);
      if (!origin) throw new Error('The machine can no longer fetch the image itself. Deploy again.');
      return { url: await origin.url(signal), trusted: origin.trusted ?? false };
    },
    async withDownload(node, source, signal, work) {
      const { url, fromTenant } = source;
      const own = await accessTo(await access(node), url, fromTenant);
      // checkTenantUrls() has refused a tenant's step that names Swift. Other servers don't get the image server's password.
      const open = async () =>
        isSwiftObject(url)
          ? (await findSource(url, own, signal)).open(signal)
          : openDownload(url, { ...own.download, signal });
      return withDownload(source, open, signal, work);
    },
    async checkTenantUrls(node, urls, signal) {
      const general = await access(node);
      for (const url of new Set(urls))
        await checkHandedOn(url, { ...(await accessTo(general, url, true)).download, signal });
    },
    examineConfigDrive: (node, value, signal) =>
      inDriveTurn(value, async () => examineConfigDrive(value, await access(node), signal), signal),
    encodeConfigDrive: (node, value, sectorSize, signal) =>
      inDriveTurn(value, async () => encodeConfigDrive(value, sectorSize, await access(node), signal), signal),
    relieveDisk: () => cache.relieveDisk(),
    async close() {
      clearInterval(sweeper);
      await cache.close();
    },
  };
}
