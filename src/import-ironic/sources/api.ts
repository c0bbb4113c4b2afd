// Reads a running Ironic, with GET requests only, at the newest API version that both sides know.
import { setMaxListeners } from 'node:events';
import { sleep } from '../../base/clock.ts';
import { basicAuthOf, fetchAnswer, type HttpAnswer } from '../../base/http-request.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { createLimiter } from '../../base/limiter.ts';
import { codeOf, messageOf } from '../../base/text.ts';
import { type Found, type FoundNode, type ImportSource, type PartKind, partKinds, type SharedKind } from './source.ts';

const [oldestVersion, newestVersion] = [38, 115];
const pageSize = 50;
const requestsAtOnce = 4;
const largestAnswer = 256 * 1024 ** 2;
const attempts = 3;

/** The API version that introduced a list, its path, and its key in the answer. */
type Listing = readonly [since: number, path: string, key: string];

const sharedLists: Record<SharedKind, Listing> = {
  chassis: [1, 'chassis/detail', 'chassis'],
  deployTemplates: [55, 'deploy_templates?detail=true', 'deploy_templates'],
  runbooks: [92, 'runbooks?detail=true', 'runbooks'],
  inspectionRules: [96, 'inspection_rules?detail=true', 'inspection_rules'],
  allocations: [52, 'allocations', 'allocations'],
};

/** `?node=UUID` narrows these to one node. */
const fleetLists: Partial<Record<PartKind, Listing>> = {
  portgroups: [23, 'portgroups/detail', 'portgroups'],
  ports: [1, 'ports/detail', 'ports'],
  volumeConnectors: [32, 'volume/connectors?detail=true', 'connectors'],
  volumeTargets: [32, 'volume/targets?detail=true', 'targets'],
};

const withQuery = (path: string, query: string): string => `${path}${path.includes('?') ? '&' : '?'}${query}`;

function adviceFor(status: number): string {
  if (status === 401) return ' Put USER:PASSWORD@ in the URL, or a Keystone token in WROUGHT_SOURCE_TOKEN.';
  if (status === 403) return ' The account must be able to read the whole fleet: use a system-scoped one.';
  return status >= 300 && status < 400 ? ' Redirects are not followed: give the final address.' : '';
}

export async function openApiSource(url: URL, token: string | undefined): Promise<ImportSource> {
  const label = url.origin + url.pathname.replace(/\/+$/, '').replace(/\/v1$/, '');
  const authorization = basicAuthOf(url);
  const signIn = { ...(authorization && { authorization }), ...(token && { 'x-auth-token': token }) };
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const turns = createLimiter(requestsAtOnce);
  let version = 1;

  async function ask(path: string): Promise<HttpAnswer> {
    const headers = {
      ...signIn,
      'user-agent': 'wrought-import',
      accept: 'application/json',
      'x-openstack-ironic-api-version': `1.${version}`,
    };
    for (let attempt = 1; ; attempt++) {
      try {
        const request = { headers, signal: stop.signal, stallMs: 120_000, maxBytes: largestAnswer };
        const answer = await fetchAnswer(new URL(`${label}/v1/${path}`), request);
        if (attempt === attempts || ![429, 502, 503, 504].includes(answer.status)) return answer;
      } catch (error) {
        if (attempt === attempts || codeOf(error) !== 'ECONNRESET')
          throw new Error(`GET ${label}/v1/${path} failed: ${messageOf(error) || codeOf(error)}.`);
      }
      await sleep(attempt * 500, stop.signal);
    }
  }

  /** With `mayLack`, a 404 returns an empty object. */
  async function get(path: string, mayLack = false): Promise<JsonObject> {
    const { status, json: body } = await turns.run(() => ask(path), stop.signal);
    if (status === 404 && mayLack) return {};
    if (status !== 200)
      throw new Error(`GET ${label}/v1/${path} was answered with status ${status}.${adviceFor(status)}`);
    if (!isObject(body)) throw new Error(`The answer to GET ${label}/v1/${path} is not a JSON object.`);
    return body;
  }

  function itemsOf(body: JsonObject, path: string, key: string): Found[] {
    const items = body[key];
    if (!Array.isArray(items) || !items.every(isObject))
      throw new Error(`The answer to GET ${label}/v1/${path} has no list "${key}", so it is not Ironic's.`);
    return items.map((fields) => ({ place: `${key} ${JSON.stringify(fields.uuid ?? fields.name ?? '')}`, fields }));
  }

  /** Builds its own marker: the `next` link has Ironic's public address, which must not get these credentials. */
  async function* pages([since, path, key]: Listing, limit: number): AsyncGenerator<Found[]> {
    for (let marker = ''; version >= since; ) {
      const body = await get(withQuery(path, `limit=${limit}${marker}`));
      const items = itemsOf(body, path, key);
      yield items;
      const next = `&marker=${encodeURIComponent(String(items.at(-1)?.fields.uuid))}`;
      if (!body.next || items.length === 0) return;
      if (next === marker) throw new Error(`GET ${label}/v1/${path} gives the same page again and again.`);
      marker = next;
    }
  }

  async function whole(listing: Listing): Promise<Found[]> {
    const items: Found[] = [];
    for await (const page of pages(listing, 1000)) items.push(...page);
    return items;
  }

  const { status, headers } = await ask('');
  const offered = /^1\.(\d+)$/.exec(String(headers['x-openstack-ironic-api-maximum-version']))?.[1];
  if (!offered) {
    throw new Error(
      `${label} does not answer like Ironic: GET /v1/ has status ${status} and names no API version.${adviceFor(status)}`,
    );
  }
  version = Math.min(Number(offered), newestVersion);
  if (version < oldestVersion)
    throw new Error(
      `${label} speaks API 1.${offered}. The oldest that can be imported is 1.${oldestVersion}, of Ironic 10.1.`,
    );

  // Most fleets have no volumes or port groups, which saves three requests for each node.
  const inUse = new Map<PartKind, Listing>();
  for (const kind of partKinds) {
    const listing = fleetLists[kind];
    if (listing && itemsOf(await get(withQuery(listing[1], 'limit=1')), listing[1], listing[2]).length > 0)
      inUse.set(kind, listing);
  }

  async function partsOf(node: Found['fields'], kind: PartKind): Promise<Found[]> {
    const uuid = encodeURIComponent(String(node.uuid));
    const under = `nodes/${uuid}`;
    const listed = async (since: number, path: string, key: string): Promise<Found[]> => {
      const body = version < since ? {} : await get(path, true);
      return key in body ? itemsOf(body, path, key) : [];
    };
    const single = async (since: number, path: string): Promise<Found[]> => {
      const fields = version < since ? {} : await get(path, true);
      return Object.keys(fields).length > 0 ? [{ place: path, fields }] : [];
    };
    if (kind === 'history') return whole([78, `${under}/history?detail=true`, 'history']);
    if (kind === 'biosSettings') return listed(40, `${under}/bios${version < 74 ? '' : '?detail=true'}`, 'bios');
    if (kind === 'firmwareComponents') return listed(86, `${under}/firmware`, 'firmware');
    if (kind === 'inventories') return single(81, `${under}/inventory`);
    if (kind === 'allocations') return node.allocation_uuid ? single(52, `${under}/allocation`) : [];
    const listing = inUse.get(kind);
    return listing ? whole([listing[0], withQuery(listing[1], `node=${uuid}`), listing[2]]) : [];
  }

  async function withParts(node: Found): Promise<FoundNode> {
    const parts = await Promise.all(partKinds.map(async (kind) => [kind, await partsOf(node.fields, kind)]));
    return { ...node, parts: Object.fromEntries(parts) as FoundNode['parts'] };
  }

  const nodeList = (path: string): Listing => [
    1,
    version < 83 ? path : withQuery(path, 'include_children=true'),
    'nodes',
  ];
  return {
    label,
    masks: true,
    async countNodes() {
      let count = 0;
      for await (const page of pages(nodeList('nodes?fields=uuid'), 1000)) count += page.length;
      return count;
    },
    async *shared(kind) {
      for await (const page of pages(sharedLists[kind], pageSize)) yield page.filter(({ fields }) => !fields.node_uuid);
    },
    async *nodes() {
      for await (const page of pages(nodeList('nodes/detail'), pageSize)) yield await Promise.all(page.map(withParts));
    },
    leftBehind: async () => [],
    close: async () => stop.abort(new Error('The import has ended.')),
  };
}
