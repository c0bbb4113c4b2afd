import type { JsonObject } from '../../base/json.ts';
import { Refusal } from '../../model/errors.ts';
import { HttpError } from '../kit/errors.ts';
import type { Params } from '../kit/kinds.ts';
import type { Call, Route, RouteSpec } from '../kit/route.ts';
import { suffixWasDropped } from './urls.ts';
import {
  kindAt,
  needsVersion,
  newest,
  oldest,
  paramsAt,
  perVersion,
  requestedVersion,
  versionHeader,
} from './versions.ts';

export interface Availability {
  since?: number;
  /** The status in older versions; 404 by default. It varies in Ironic, and its conformance suite checks it. */
  before?: 404 | 405 | 406;
  /** It also answers in the oldest version, which is what a request without a version gets. */
  alsoUnversioned?: boolean;
}

export type IronicCall<Query = unknown, Body = unknown> = Call<string, Query, Body> & { version: number };

export type IronicSpec<Path extends string, Query extends Params, Body, More = unknown> = Availability &
  Omit<RouteSpec<Path, Query, Body, { version: number } & More>, 'answer'> & {
    answer?: (version: number) => JsonObject;
  };

export interface IronicRoute extends Route {
  since: number;
  at(version: number): Route;
}

const range = `The supported version range is: [1.${oldest}, 1.${newest}].`;

/** A route that varies with the request's microversion. Each version's variant is built once. */
export function ironicRoute<Path extends string, Query extends Params = Record<never, never>, Body = undefined>(
  given: IronicSpec<Path, Query, Body>,
): IronicRoute {
  const {
    since = oldest,
    before = 404,
    alsoUnversioned,
    answer,
    ...spec
  } = given as IronicSpec<string, Params, unknown>;
  const lastParam = /:(\w+)$/.exec(spec.path)?.[1];

  /** A `.json` that was stripped as a suffix may really be part of a name, so try both. */
  async function handleEitherName(call: IronicCall<object>, name: string): Promise<unknown> {
    try {
      return await spec.handle(call);
    } catch (error) {
      if (!(error instanceof Refusal && error.kind === 'not-found')) throw error;
      const params: Record<string, string> = call.params;
      return spec.handle({ ...call, params: { ...params, [name]: `${params[name]}.json` } });
    }
  }

  const at = perVersion(
    (version): Route => ({
      ...spec,
      query: spec.query && paramsAt(spec.query, version),
      body: spec.body && kindAt(spec.body, version),
      answer: answer && (() => answer(version)),
      recover: spec.recover && ((plain, made) => spec.recover?.(Object.assign(plain, { version }), made)),
      handle(plain) {
        const call = Object.assign(plain, { version });
        return lastParam && suffixWasDropped(call.request) ? handleEitherName(call, lastParam) : spec.handle(call);
      },
    }),
  );

  return {
    ...spec,
    since,
    at,
    handle: (call) => at(newest).handle(call),
    recover: undefined,
    variant(request, reply) {
      const version = requestedVersion(request.headers);
      // Set on the raw response, which keeps a header name's case. Some scripts depend on it.
      reply.raw.setHeader('X-OpenStack-Ironic-API-Minimum-Version', `1.${oldest}`);
      reply.raw.setHeader('X-OpenStack-Ironic-API-Maximum-Version', `1.${newest}`);
      if (version === undefined) throw new HttpError(406, `The ${versionHeader} is not supported. ${range}`);
      reply.raw.setHeader(versionHeader, `1.${version}`);
      if (version < since && !(alsoUnversioned && version === oldest))
        throw new HttpError(before, needsVersion(`${spec.method} ${spec.path}`, since));
      return at(version);
    },
  };
}

export function setLocation({ reply, base }: Call<string>, path: string): void {
  reply.header('location', `${base}/v1/${path}`);
}
