// The OpenAPI document of one microversion, made from the same tables that check requests and build answers.

import type { JsonObject } from '../base/json.ts';
import { packageVersion } from '../base/package.ts';
import { type Edition, editionOf, versionParameter } from './ironic/editions.ts';
import { keyParameter } from './kit/idempotency.ts';
import { jsonSchemaOf } from './kit/json-schema.ts';
import { needsSignIn, takesKey } from './kit/mount.ts';
import { type Route, route } from './kit/route.ts';

const json = (schema: JsonObject): JsonObject => ({ 'application/json': { schema } });

function parametersOf({ path, query = {} }: Route): JsonObject[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries(query).flatMap(([name, kind]) =>
    kind.hidden
      ? []
      : { name, in: 'query', required: kind.required ?? false, schema: jsonSchemaOf(kind), explode: false },
  );
  return [...inPath, ...inQuery];
}

function operationOf(each: Route, headers: JsonObject[]): JsonObject {
  const { method, path, summary, policy, body, answer, status = 200 } = each;
  const content = answer ? json(answer()) : status === 200 ? json({}) : undefined;
  return {
    operationId: method.toLowerCase() + path.replaceAll(':', 'by_').replace(/\W+/g, '_'),
    summary,
    tags: [/^(?:\/wrought)?\/v1\/(\w+)/.exec(path)?.[1] ?? 'service'],
    'x-policy': policy,
    security: needsSignIn(each) ? undefined : [],
    parameters: [...parametersOf(each), ...headers, ...(takesKey(each) ? [keyParameter] : [])],
    requestBody: body && !body.hidden && method !== 'GET' ? { content: json(jsonSchemaOf(body)) } : undefined,
    responses: { [status]: { description: 'Success.', content }, default: { $ref: '#/components/responses/Error' } },
  };
}

function document({ name, routes }: Edition, base: string): JsonObject {
  const paths: Record<string, JsonObject> = {};
  for (const { route: each, headers } of routes) {
    const path = each.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [each.method.toLowerCase()]: operationOf(each, headers) };
  }
  const message = { type: 'string', description: 'JSON text, whose faultstring says what is wrong and what to do.' };
  return {
    openapi: '3.1.0',
    info: { title: 'Wrought', version: name, description: `Wrought ${packageVersion()}, at API version ${name}.` },
    servers: [{ url: base }],
    security: [{}, { basic: [] }, { bearer: [] }],
    paths,
    components: {
      securitySchemes: { basic: { type: 'http', scheme: 'basic' }, bearer: { type: 'http', scheme: 'bearer' } },
      responses: {
        Error: { description: 'A refusal.', content: json({ type: 'object', properties: { error_message: message } }) },
      },
    },
  };
}

export function openApiRoute(routes: readonly Route[]): Route {
  const self: Route = route({
    method: 'GET',
    path: '/wrought/v1/openapi.json',
    summary: 'Describe the API at one microversion, by default the newest',
    policy: 'public',
    query: { version: versionParameter },
    handle: ({ query, base }) => document(editionOf([...routes, self], query.version), base),
  });
  return self;
}
