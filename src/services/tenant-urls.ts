// Updates a node's `tenant_urls` on edits. The rule is enforced when a URL is fetched; an edit only refuses obvious
// loopback URLs early.

import { isDeepStrictEqual } from 'node:util';
import { listsHost, loopbackHosts, plainHost, tenantAdvice } from '../base/host-rules.ts';
import { type Caller, isSystemAdmin } from '../model/caller.ts';
import { forbidden } from '../model/errors.ts';
import {
  addressesIn,
  choiceOf,
  digestOf,
  newUrls,
  tenantDigests,
  urlsIn,
  withUrlsOf,
} from '../model/instance/tenant-urls.ts';
import type { Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Work } from './records.ts';

const keptBeforePruning = 64;

function refuseLoopback(settings: Settings, field: string, url: string): void {
  const host = plainHost(urlsIn(url).length > 0 ? new URL(url.trim()).hostname : '');
  if (listsHost(loopbackHosts, host) && !listsHost(settings['images.tenant_allowed_hosts'], host))
    throw forbidden(`${field} is refused: it leads to loopback, ${tenantAdvice}.`);
}

/** The digests of URLs that the node still has, or gets back if a rebuild is undone. */
async function stillInUse({ tx }: Work, node: Node): Promise<string[]> {
  const where = { node_uuid: node.uuid };
  const [previous, drive] = [await tx.previousInstances.find(where), await tx.configDrives.find(where)];
  const infos = [node.instance_info, node.driver_info, previous?.instance_info].flatMap(addressesIn);
  const choices = [node.owner, node.lessee].flatMap((project) => infos.map((each) => choiceOf(project, each)));
  const present = new Set(
    [...infos, ...choices, ...[previous?.config_drive, drive?.content].flatMap(urlsIn)].map(digestOf),
  );
  return node.tenant_urls.filter((digest) => present.has(digest));
}

/** What `change` means for `tenant_urls`. It is pure, so that a plan can ask too. */
export function urlChange(
  settings: Settings,
  caller: Caller,
  node: Partial<Node>,
  change: Partial<Node>,
): Partial<Node> {
  const known = tenantDigests(node);
  const isAdmin = isSystemAdmin(caller);
  const written = isAdmin && known.length === 0 ? [] : newUrls(node, change);
  if (!isAdmin) for (const [field, url] of written) refuseLoopback(settings, field, url);
  const urls = written.map(([, url]) => url);
  const tenant_urls = urls.length === 0 ? known : withUrlsOf(caller, known, urls);
  return isDeepStrictEqual(tenant_urls, node.tenant_urls ?? []) ? {} : { tenant_urls };
}

/** The same for a stored node, whose list is kept short. */
export async function noteUrls(work: Work, node: Node, change: Partial<Node>): Promise<Partial<Node>> {
  if (!change.instance_info && !change.driver_info) return {};
  const tenant_urls = node.tenant_urls.length > keptBeforePruning ? await stillInUse(work, node) : node.tenant_urls;
  return urlChange(work.app.settings, work.caller, { ...node, tenant_urls }, change);
}
