// The routes that every resource has: list, create, show, patch and delete.
import { Refusal } from '../../model/errors.ts';
import { etagOf, type Stored } from '../../model/stored.ts';
import type { Where } from '../../services/lists.ts';
import type { RecordUseCases } from '../../services/records.ts';
import { flag, type Kind, type Params, readValue, uuid } from '../kit/kinds.ts';
import { concealerOf } from './conceal.ts';
import { createBody, patchBody } from './editing.ts';
import type { Fields } from './fields.ts';
import { type Filter, type ListQuery, listing } from './listing.ts';
import { type Availability, type IronicCall, type IronicRoute, ironicRoute, setLocation } from './route.ts';
import { kindAt, perVersion, since } from './versions.ts';
import { listSchema, listView, renderOne, type View, type Views, viewsOf } from './view.ts';

export interface ResourceSpec<T> {
  /** The path below /v1. Its last segment is also the key of a list. */
  path: string;
  /** The name of the path's parameter. */
  param: string;
  records: RecordUseCases<T>;
  fields: Fields<T>;
  /** How a URL names one; by default only by its UUID. */
  identity?: Kind<string>;
  since?: number;
  /** What older versions answer to a write. */
  writesBefore?: Availability['before'];
  patchSince?: number;
  /** How a list shows every field: on request (`parameter`, the default), also under `/detail`, or always. */
  detail?: 'parameter' | 'route' | 'always';
  detailSince?: number;
  filters?: Record<string, Filter<T>>;
  /** Default filters, which apply unless the query overrides them. */
  implied?(query: ListQuery): Where<T>;
  /** Turns a checked body into the new record. */
  toRecord?(body: Partial<T>, call: IronicCall): Partial<T>;
  /** How a new record is shown in the answer to its creation. */
  asCreated?(record: T, body: Partial<T>): T;
  patchQuery?: Params;
  /** Adds the changes that a patch's query parameters ask for. */
  widen?(change: Partial<T>, call: IronicCall<Record<string, unknown>>): Partial<T>;
}

export interface ApiResource<T> {
  fields: Fields<T>;
  views: Views<T>;
  routes: IronicRoute[];
  /** The record that a path parameter or a filter names. */
  open(call: IronicCall, identity: string | undefined, policy?: Parameters<RecordUseCases<T>['open']>[3]): Promise<T>;
  /** The list's routes again, for the records that belong to something. */
  listsUnder(path: string, since: number, scope: (call: IronicCall) => Promise<Where<T>>): IronicRoute[];
}

export function checkEtag({ request }: Pick<IronicCall, 'request'>, record: Stored): void {
  const tags = request.headers['if-match']?.split(',').map((tag) => tag.trim().replace(/^W\//, ''));
  if (!tags || tags.includes('*') || tags.includes(etagOf(record))) return;
  throw new Refusal('stale', `It has changed since the ETag in If-Match; now it is ${etagOf(record)}. Read it again.`);
}

export function defineResource<T extends Stored>(spec: ResourceSpec<T>): ApiResource<T> {
  const { records, fields, param, identity = uuid, detail = 'parameter' } = spec;
  const { table, policies, ownerAware } = records;
  const noun = records.noun.toLowerCase();
  const key = spec.path.replace(/.*\//, '');
  const concealer = concealerOf(records);
  const views = viewsOf(table, fields, concealer);
  const identityAt = perVersion((version) => kindAt(identity, version));
  const named = (call: IronicCall, text: string | undefined): string =>
    readValue(identityAt(call.version), text, param);
  const inPath = (call: IronicCall): string => named(call, (call.params as Record<string, string>)[param]);
  const open: ApiResource<T>['open'] = (call, text, policy) =>
    records.get(call.app, call.caller, named(call, text), policy);
  const marker = { kind: uuid, column: 'uuid' as const, open: (text: string, call: IronicCall) => open(call, text) };
  const list = listing<T>({ table, key, fields, filters: spec.filters, marker, concealer });
  const chosen = since(8, views.chosen);

  function lists(path: string, first?: number, scope?: (call: IronicCall) => Promise<Where<T>>): IronicRoute[] {
    const listRoute = (at: string, query: Params, whole: boolean): IronicRoute =>
      ironicRoute({
        method: 'GET',
        path: at,
        summary: `List each ${noun}${whole ? ', with all its fields' : ''}`,
        policy: policies.list,
        ownerAware,
        since: first,
        query: { ...list.params, ...query },
        answer: (version) => listSchema(key, views, version),
        async handle(plain) {
          const call = plain as IronicCall<ListQuery & { fields?: View<T> }>;
          const within = [
            (await scope?.(call)) ?? {},
            records.visibleTo(call.caller),
            spec.implied?.(call.query) ?? {},
          ];
          return list.page(
            call,
            whole ? (call.query.fields ?? views.full(call.version)) : listView(views, call),
            within,
          );
        },
      });
    if (detail === 'always') return [listRoute(path, { fields: chosen }, true)];
    const brief = listRoute(path, { fields: chosen, detail: since(spec.detailSince ?? 43, flag, 'invalid') }, false);
    return detail === 'route' ? [brief, listRoute(`${path}/detail`, {}, true)] : [brief];
  }

  function show(call: IronicCall, record: T, view = views.full(call.version)): Promise<object | undefined> {
    call.reply.header('etag', etagOf(record));
    return renderOne(view, record, call);
  }

  function showCreated(call: IronicCall<unknown, Partial<T>>, record: T): Promise<object | undefined> {
    setLocation(call, `${spec.path}/${record.uuid}`);
    return show(call, spec.asCreated?.(record, call.body) ?? record);
  }

  const common = { path: `/v1/${spec.path}/:${param}`, ownerAware, since: spec.since, answer: views.schema };
  const write = { ...common, before: spec.writesBefore };
  const routes = [
    ...lists(`/v1/${spec.path}`, spec.since),
    ironicRoute({
      ...write,
      method: 'POST',
      path: `/v1/${spec.path}`,
      summary: `Create one ${noun}`,
      policy: policies.create,
      body: createBody(fields),
      status: 201,
      async handle(call) {
        const given = spec.toRecord?.(call.body, call) ?? call.body;
        return showCreated(call, await records.create(call.app, call.caller, given));
      },
      recover: async (call, made) => showCreated(call, await open(call, made)),
    }),
    ironicRoute({
      ...common,
      method: 'GET',
      summary: `Show one ${noun}`,
      policy: policies.get,
      query: { fields: chosen },
      handle: async (call) => show(call, await records.get(call.app, call.caller, inPath(call)), call.query.fields),
    }),
    ironicRoute({
      ...write,
      method: 'PATCH',
      summary: `Change one ${noun}`,
      policy: policies.update,
      since: spec.patchSince ?? spec.since,
      query: spec.patchQuery,
      body: patchBody(fields, policies.update),
      checkRight: ({ app, caller, params }) =>
        records.get(app, caller, Object.values<string>(params)[0] ?? '', policies.update),
      async handle(call) {
        const change = (current: T): Partial<T> => {
          checkEtag(call, current);
          const patched = call.body.change(current);
          return spec.widen?.(patched, call) ?? patched;
        };
        return show(call, await records.update(call.app, call.caller, inPath(call), { ...call.body, change }));
      },
    }),
    ironicRoute({
      ...write,
      method: 'DELETE',
      summary: `Delete one ${noun}`,
      policy: policies.delete,
      status: 204,
      answer: undefined,
      async handle(call) {
        await records.delete(call.app, call.caller, inPath(call), (record) => checkEtag(call, record));
      },
    }),
  ];
  return { fields, views, routes, open, listsUnder: lists };
}
