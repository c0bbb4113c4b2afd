// Calls to one service: its URL, our token, and lists that come in pages.
import { isObject, type JsonObject } from '../base/json.ts';
import type { CallContext, CallOptions, Method, OpenStackService } from '../interfaces/openstack.ts';
import { OpenStackError } from '../model/openstack-error.ts';
import type { Connection } from '../model/settings/openstack.ts';
import { endpointIn, type ServiceKind, splitAtVersion, versionsIn } from './catalog.ts';
import { checkUrl, type Grant, type Session } from './session.ts';
import type { Exchange, Transport } from './transport.ts';

export interface ServiceParts {
  kind: ServiceKind;
  connection: Connection;
  /** Comes before an option's name in errors, such as `glance.`. */
  where: string;
  session: Session;
  transport: Transport;
}

function queryText(query: CallOptions['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((each): [string, string] => [name, String(each)]),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

/** Only the link's query is used: behind a proxy, a service often gets its own host wrong. */
export function nextQuery(page: JsonObject, key: string): string | undefined {
  const links = page[`${key}_links`];
  const link = Array.isArray(links) ? links.find((each) => isObject(each) && each.rel === 'next') : undefined;
  const next = isObject(link) ? link.href : isObject(page.links) ? page.links.next : page.next;
  return typeof next === 'string' ? /\?.*/.exec(next)?.[0] : undefined;
}

export function createService({ kind, connection, where, session, transport }: ServiceParts): OpenStackService {
  const { title: service } = kind;
  const override = connection.endpoint_override && checkUrl(connection.endpoint_override, `${where}endpoint_override`);
  const discovered = new Set<string>();

  function endpointOf(grant: Grant): string {
    const projectId = grant.details?.project?.id ?? '';
    if (override) return override.replace(/[%$]\((project|tenant)_id\)s/, projectId);
    try {
      return checkUrl(endpointIn(grant.details?.catalog ?? [], kind, connection, where), `${service}'s endpoint`);
    } catch (error) {
      // The catalogue comes with the token, so the next call must fetch both again to see a correction.
      session.forget(grant);
      throw error;
    }
  }

  async function urlOf(grant: Grant, { signal, requestId }: CallContext): Promise<string> {
    const endpoint = endpointOf(grant).replace(/\/+$/, '');
    const { root, version, rest } = splitAtVersion(endpoint);
    if (!kind.version || version === kind.version) return endpoint;
    if (!discovered.has(root)) {
      const exchange = { service, url: `${root}/`, headers: grant.headers, accept: [300, 404], signal, requestId };
      const offered = versionsIn((await transport.json({ ...exchange, method: 'GET' })).body);
      if (!offered.includes(kind.version))
        throw new Error(
          `${service} at ${root} offers ${offered.join(', ') || 'no version'}, but Wrought needs ${kind.version}.`,
        );
      discovered.add(root);
    }
    return `${root}/${kind.version}${rest}`;
  }

  async function send<T>(
    by: (exchange: Exchange) => Promise<T>,
    method: Method,
    path: string,
    { signal, requestId }: CallContext,
    { query, json, microversion, accept, ...options }: CallOptions = {},
  ): Promise<T> {
    const body = json === undefined ? options.body : JSON.stringify(json);
    for (let again = false; ; again = true) {
      const grant = await session.grant({ signal, requestId });
      const headers = {
        ...grant.headers,
        ...(json !== undefined && { 'content-type': 'application/json' }),
        ...(microversion && { 'openstack-api-version': `${kind.microversions} ${microversion}` }),
        ...options.headers,
      };
      try {
        const url = (await urlOf(grant, { signal, requestId })) + path + queryText(query);
        return await by({ service, method, url, headers, body, accept, signal, requestId });
      } catch (error) {
        // Our token may have been revoked. A 401 means that the service did nothing, so a write can be repeated too.
        if (again || !(error instanceof OpenStackError) || error.status !== 401) throw error;
        session.forget(grant);
      }
    }
  }

  const call: OpenStackService['call'] = (...request) => send((exchange) => transport.json(exchange), ...request);

  return {
    call,
    open: (...request) => send((exchange) => transport.open(exchange), 'GET', ...request),
    async list<Item>(path: string, key: string, context: CallContext, { query, ...options }: CallOptions = {}) {
      const pages: Item[][] = [];
      const seen = new Set<string>();
      for (let next: string | undefined = queryText(query); next !== undefined; ) {
        if (seen.has(next)) throw new Error(`${service}'s pages of ${path} go round in a circle.`);
        seen.add(next);
        const { body }: { body: unknown } = await call('GET', path + next, context, options);
        if (!isObject(body) || !Array.isArray(body[key]))
          throw new Error(`${service}'s answer for ${path} has no ${key}.`);
        pages.push(body[key] as Item[]);
        next = body[key].length > 0 ? nextQuery(body, key) : undefined;
      }
      return pages.flat();
    },
    async access(context) {
      const grant = await session.grant(context);
      const headers = { ...grant.headers, ...(context.requestId && { 'x-openstack-request-id': context.requestId }) };
      return {
        url: await urlOf(grant, context),
        headers,
        route: transport.route,
        projectId: grant.details?.project?.id,
      };
    },
  };
}
