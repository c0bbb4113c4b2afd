// Tracks which of a node's URLs somebody other than a system admin chose. Those must not lead to loopback, a BMC or the
// service, whoever starts the deploy later. Likewise, a Glance image that a project chose must be one that it may use.
// The node stores digests, since a URL may hold a password.

import { createHash } from 'node:crypto';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { type Caller, cloudProjectOf, isSystemAdmin } from '../caller.ts';
import type { Node } from '../node.ts';
import type { Runbook, StepRequest } from '../resources.ts';
import { isFileKey, isGlanceImage } from './references.ts';

const fetched = /^(https?|oci|swift):$/;

function parsed(value: Json | undefined): URL | undefined {
  const text = typeof value === 'string' ? value.trim() : '';
  // A config drive is too large to parse. A URL may begin with control characters, and have tabs in its scheme.
  const url = /^[^!-~]*[a-z][a-z\t\n\r]*:/i.test(text) ? URL.parse(text) : null;
  return url && fetched.test(url.protocol) ? url : undefined;
}

/** The URLs at any depth of a value. */
export function urlsIn(value: Json | undefined): string[] {
  if (Array.isArray(value) || isObject(value)) return Object.values(value).flatMap(urlsIn);
  return typeof value === 'string' && parsed(value) ? [value] : [];
}

/** The URLs and the Glance images that an `instance_info` or a `driver_info` names. */
export const addressesIn = (info: JsonObject = {}): string[] => [
  ...urlsIn(info),
  ...Object.entries(info).flatMap(([key, value]) => (isFileKey(key) && isGlanceImage(value) ? value : [])),
];

type Infos = Partial<Pick<Node, 'instance_info' | 'driver_info'>>;

/** The URLs that are new or changed in `after`, by field. A BMC's address doesn't count, since it is not fetched. */
export function newUrls(before: Infos, after: Infos): [field: string, url: string][] {
  return (['instance_info', 'driver_info'] as const).flatMap((field) =>
    Object.entries(after[field] ?? {}).flatMap(([key, value]): [string, string][] =>
      typeof value === 'string' &&
      value !== before[field]?.[key] &&
      !/_(address|system_id)$/.test(key) &&
      addressesIn({ [key]: value }).length > 0
        ? [[`${field}.${key}`, value]]
        : [],
    ),
  );
}

export const digestOf = (url: string): string =>
  createHash('sha256')
    .update(parsed(url)?.href ?? url)
    .digest('base64url')
    .slice(0, 22);

/** Format 1 kept no authors. Its migration writes this on the nodes that a project may have edited. */
const wholeInstance = 'instance_info';

/** The node's `tenant_urls`, as digests only. */
export const tenantDigests = ({ tenant_urls = [], instance_info }: Partial<Node>): string[] =>
  tenant_urls.includes(wholeInstance)
    ? tenant_urls.flatMap((each) => (each === wholeInstance ? addressesIn(instance_info).map(digestOf) : each))
    : tenant_urls;

export const isTenantUrl = (node: Pick<Node, 'tenant_urls' | 'instance_info'>, url: string): boolean =>
  node.tenant_urls.length > 0 && tenantDigests(node).includes(digestOf(url));

/** For a Glance image, the node also records which project chose it: an owner can lease its node to any project. */
export const choiceOf = (project: string | null, image: string): string => JSON.stringify([project, image]);

/** A node's `tenant_urls` after `caller` has written these URLs. */
export function withUrlsOf(caller: Caller, digests: readonly string[], urls: readonly string[]): string[] {
  // A service such as Nova has checked the image with its user's token. A system user can give a node to any project.
  const picksAnyImage = cloudProjectOf(caller) === null;
  const marked = new Set(digests);
  for (const url of urls) {
    if (isSystemAdmin(caller) || (picksAnyImage && !parsed(url))) marked.delete(digestOf(url));
    else for (const each of [url, ...(parsed(url) ? [] : [choiceOf(caller.project, url)])]) marked.add(digestOf(each));
  }
  return [...marked];
}

/** Marks the steps that have a URL as chosen by a tenant. */
export const asTenantSteps = <T extends StepRequest>(steps: readonly T[]): T[] =>
  steps.map((step) => (urlsIn(step.args).length > 0 ? { ...step, fromTenant: true } : step));

/** In the order in which they run. */
export const stepsOfRunbook = ({ steps, tenant_steps }: Runbook): Runbook['steps'] =>
  (tenant_steps ? asTenantSteps(steps) : steps).toSorted((a, b) => a.order - b.order);
