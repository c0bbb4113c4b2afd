// What the rest of Wrought sees of OpenStack. src/openstack implements it, and is loaded only when a service is set.
import type { Readable } from 'node:stream';
import type { RequestRoute } from '../base/http-request.ts';
import type { KeystoneForm, KeystoneOutcome } from '../model/sign-in.ts';

/** A StepContext is one. */
export interface CallContext {
  signal: AbortSignal;
  /** The id of the request that caused the call. The service logs it next to its own. */
  requestId?: string | undefined;
}

export interface CallOptions {
  /** An array repeats its name, and undefined is left out. */
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  json?: unknown;
  /** In place of `json`. */
  body?: string | Buffer;
  headers?: Record<string, string>;
  /** For Nova and Cinder, such as `2.76`. */
  microversion?: string;
  /** Statuses of 300 and above to return instead of throwing, such as 404. */
  accept?: readonly number[];
}

export interface ServiceAnswer<Body> {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  body: Body;
}

export type Method = 'GET' | 'HEAD' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/**
 * One service. A path starts after the API's version: `/images/ID`, `/ports`, `/CONTAINER/OBJECT`. The caller encodes
 * its parts.
 *
 * Every method throws an `Outage` if the service or Keystone is down, slow or overloaded. A step that lets it through
 * waits and runs again, and a request gets 503. A write that threw an Outage may have happened, so look before you
 * repeat it. Any other refusal is an `OpenStackError` with its status. Both name the service and the request id.
 */
export interface OpenStackService {
  /** The body is the parsed JSON, or undefined if the answer has none. Its type is the caller's claim. */
  call<Body = unknown>(
    method: Method,
    path: string,
    context: CallContext,
    options?: CallOptions,
  ): Promise<ServiceAnswer<Body>>;
  /** The array `key` of every page. */
  list<Item>(path: string, key: string, context: CallContext, options?: CallOptions): Promise<Item[]>;
  /** A GET whose body the caller must read or destroy. */
  open(path: string, context: CallContext, options?: CallOptions): Promise<ServiceAnswer<Readable>>;
  /** For a download that other code makes. The headers hold a token, which lasts at least a minute. */
  access(context: CallContext): Promise<ServiceAccess>;
}

export interface ServiceAccess {
  /** With the API's version, and no slash at the end. */
  url: string;
  headers: Record<string, string>;
  /** The section's cafile, insecure, client certificate and timeout. */
  route: Pick<RequestRoute, 'ca' | 'identity' | 'stallMs'>;
  /** The project that Wrought works in, if any. */
  projectId: string | undefined;
}

export type CloudService = 'glance' | 'swift' | 'neutron' | 'cinder' | 'nova';

/** The services that the settings name. */
export type Cloud = Partial<Record<CloudService, OpenStackService>>;

/** With auth_strategy=keystone. Both throw a Refusal `unavailable` while Keystone is down. */
export interface KeystoneSignIn {
  /** `from` is the client's address, whose failures are counted. */
  signIn(form: KeystoneForm, requestId: string, from?: string): Promise<KeystoneOutcome>;
  /** False once the token has been revoked. */
  tokenHolds(token: string, requestId: string): Promise<boolean>;
}
