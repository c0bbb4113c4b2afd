// swift://CONTAINER/OBJECT, in Wrought's own account.
import { unescape } from 'node:querystring';
import { showUrl } from '../../../base/download.ts';
import type { OpenStackService } from '../../../interfaces/openstack.ts';
import { isSwiftObject } from '../../../model/instance/references.ts';
import { isTenantUrl } from '../../../model/instance/tenant-urls.ts';
import type { Node } from '../../../model/node.ts';
import type { Source } from '../access.ts';
import { swiftIsNotForTenants } from '../handed-on.ts';
import { openIn } from './stream.ts';

export function swiftSource(swift: OpenStackService, requestIdOf: (node: Node) => Promise<string>): Source {
  return async (address, { node }) => {
    if (!isSwiftObject(address)) return undefined;
    if (isTenantUrl(node, address)) throw swiftIsNotForTenants(address);
    const { host, pathname } = new URL(address);
    const path = `/${host}${pathname}`
      .split('/')
      .map((part) => encodeURIComponent(unescape(part)))
      .join('/');
    const [name, requestId] = [showUrl(address), await requestIdOf(node)];
    return {
      name,
      path: unescape(pathname),
      identity: ['swift', path],
      version: async (signal) => (await swift.call('HEAD', path, { signal, requestId })).headers.etag,
      open: (signal) => openIn(swift, path, `${name} from Swift`, { signal, requestId }),
    };
  };
}
