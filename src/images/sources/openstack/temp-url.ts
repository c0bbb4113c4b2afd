/**
 * Swift's temporary URLs, by which a machine fetches a Glance image without a token.
 *
 * Guarantee: such a URL is signed when it is needed, and is never stored or quoted in an error.
 */
import { createHmac } from 'node:crypto';
import { realNow } from '../../../base/clock.ts';
import { type DownloadOptions, isTransient, openDownload } from '../../../base/download.ts';
import { Outage } from '../../../base/retry.ts';
import { messageOf } from '../../../base/text.ts';
import type { CallContext, OpenStackService } from '../../../interfaces/openstack.ts';
import type { Settings } from '../../../model/settings/index.ts';
import type { Access } from '../access.ts';
import type { Origin } from '../source.ts';

/** Glance spreads its images over containers by the first digits of their ids, and keeps the dashes among them. */
export function containerOf(id: string, settings: Settings): string {
  const [name, seed] = [settings['glance.swift_container'], settings['glance.swift_store_multiple_containers_seed']];
  return seed === 0 ? name : `${name}_${id.slice(0, seed + id.slice(0, seed).split('-').length - 1)}`;
}

function lacks(what: string, setting: string): never {
  throw new Error(`A temporary URL needs ${what}. Set glance.${setting}, or set image_download_source to local.`);
}

async function sign(id: string, swift: OpenStackService | undefined, settings: Settings, context: CallContext) {
  const ours = await swift?.access(context);
  const prefix = settings['glance.swift_account_prefix'].replace(/([^_])$/, '$1_');
  const endpoint = settings['glance.swift_endpoint_url'] ?? ours?.url ?? lacks("Swift's URL", 'swift_endpoint_url');
  const account =
    settings['glance.swift_account'] ?? prefix + (ours?.projectId ?? lacks('an account', 'swift_account'));
  const keyOfAccount = async (): Promise<string | undefined> => {
    const headers = (await swift?.call('HEAD', '', context))?.headers;
    return headers?.['x-account-meta-temp-url-key-2'] ?? headers?.['x-account-meta-temp-url-key'];
  };
  const key =
    settings['glance.swift_temp_url_key'] ??
    (await keyOfAccount()) ??
    lacks("a key, and Swift's account has none", 'swift_temp_url_key');

  const [now, life] = [Math.floor(realNow() / 1000), settings['glance.swift_temp_url_duration']];
  const expires = life + (settings['glance.swift_temp_url_cache_enabled'] ? Math.ceil(now / life) * life : now);
  const path = `/${settings['glance.swift_api_version']}/${account}/${containerOf(id, settings)}/${id}`;
  const signature = createHmac('sha256', key).update(`GET\n${expires}\n${path}`).digest('hex');
  const root = endpoint.replace(/(\/v1(\/[^/]+)?)?\/*$/, '');
  return { url: `${root}${encodeURI(path)}?temp_url_sig=${signature}&temp_url_expires=${expires}`, route: ours?.route };
}

export function inSwift(id: string, swift: OpenStackService | undefined, access: Access, requestId: string): Origin {
  const { settings, download } = access;
  return {
    trusted: true,
    url: async (signal) => (await sign(id, swift, settings, { signal, requestId })).url,
    async open(signal) {
      const { url, route } = await sign(id, swift, settings, { signal, requestId });
      const name = `image ${id} from Swift by a temporary URL (request ${requestId})`;
      const signInAdvice = 'check glance.swift_temp_url_key and glance.swift_account';
      const options: DownloadOptions = {
        ca: download.ca,
        stallMs: download.stallMs,
        ...route,
        name,
        signInAdvice,
        retryMs: 0,
        signal,
      };
      return openDownload(url, options).catch((error: Error) => {
        signal.throwIfAborted();
        if (isTransient(error.cause)) throw new Outage(error.message);
        throw new Error(
          `${messageOf(error)} If Glance does not keep it in the container ${containerOf(id, settings)}, set image_download_source to local.`,
        );
      });
    },
  };
}
