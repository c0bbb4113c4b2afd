// Makes up requests for a route, from its schemas and its sample: many good enough to get deep, most with a fault.
import type { IronicRoute } from '../../../src/api/ironic/route.ts';
import { newest } from '../../../src/api/ironic/versions.ts';
import { jsonSchemaOf } from '../../../src/api/kit/json-schema.ts';
import type { Route } from '../../../src/api/kit/route.ts';
import { routes } from '../../../src/api/routes.ts';
import type { Dice } from '../differential/dice.ts';
import { type Records, sampleFor, urlOf } from '../samples.ts';

/** Put where Wrought promises to mask it: it may show nowhere. */
export const hiddenSecret = 'hidden-7c1f0a9e-secret';
/** Put where it reads back as sent (`extra`, URLs): it may show in a successful answer, and nowhere else. */
export const echoedSecret = 'echoed-41d6b2c8-secret';

const maskedFields = /^(driver_info|instance_info|configdrive|steps|clean_steps|service_steps|deploy_steps)$/;

const oddTexts = ['', ' ', '\0', 'a\0b', '\ud800', '\udc00x', '😀', 'İ', '__proto__', 'constructor', 'toString'].concat(
  ['******', '$sealed', "'; --", '%', '%_!\\', '{node.uuid}', '{', '../..', 'a,b', 'a\r\nb: c', '-1', 'null', 'NaN'],
  ['9'.repeat(30), 'x'.repeat(256), 'é'.repeat(1500), '00000000-0000-0000-0000-000000000000', 'detail', 'a.json'],
);
const oddValues: unknown[] = [null, true, 0, -1, 1.5, 2 ** 31, 2 ** 53, -1e300, [], {}, [null], [[]], [{}]].concat(
  ['{"__proto__":{"a":1}}', '{"toString":1,"valueOf":1}', '{"$sealed":"x"}', '{"":""}', '{"a\\u0000":1}'].map((text) =>
    JSON.parse(text),
  ),
);
const oddSegments = ['%00', '%', '%ff', '%ed%a0%80', '%2f', '%20', '__proto__', 'constructor', '1', 'x'.repeat(3000)];
const oddHeaders: [string, string][] = [
  ...['1', '1.', '1.0', '2.1', '1.9999999999999999999', '-1.-1', 'x', ''].flatMap((version): [string, string][] => [
    ['x-openstack-ironic-api-version', version],
    ['openstack-api-version', `baremetal ${version}`],
  ]),
  ['if-match', '"0", W/'],
  ['content-type', ';;'],
  ['content-type', 'multipart/form-data'],
  ['content-encoding', 'gzip'],
  ['accept', 'text/html'],
  ['origin', '\\'],
];
/** Keys of free-form objects that the service does look at. */
const meaningfulKeys = ['root_device', 'capabilities', 'traits', 'cpu_arch', 'local_gb', 'ipmi_port', 'seconds'].concat(
  ['image_checksum', 'meta_data', 'network_data', 'op', 'args', 'loop', 'settings', 'id', 'bar', 'redfish_system_id'],
);

export interface Context {
  dice: Dice;
  records: Records;
  /** The only address that a request ever holds. Texts are replaced whole and never edited, to keep it so. */
  url: string;
}

const signed = (url: string) => `${url.replace('//', `//user:${echoedSecret}@`)}?sig=${echoedSecret}`;
const odd = (dice: Dice) => (dice.chance(50) ? dice.pick(oddTexts) : structuredClone(dice.pick(oddValues)));
const entriesOf = (value: unknown): [string, any][] => Object.entries(value ?? {});

/** `path` leads from the body's root to the value. */
function valueFor(schema: any, path: string[], context: Context): unknown {
  const { dice, records, url } = context;
  const name = path.at(-1) ?? '';
  if (!schema || dice.chance(3)) return odd(dice);
  if (schema.anyOf) return valueFor(dice.pick(schema.anyOf), path, context);
  if (schema.enum) return dice.pick(schema.enum);
  if (name === 'driver') return records.driver;
  switch (dice.pick([schema.type].flat())) {
    case 'null':
      return null;
    case 'boolean':
      return dice.chance(50);
    case 'integer':
      return dice.pick([0, 1, 2, 50, schema.minimum ?? 0, schema.maximum ?? 7]);
    case 'array':
      return Array.from({ length: 1 + dice.below(2) }, () => valueFor(schema.items, path, context));
    case 'object': {
      const known = entriesOf(schema.properties);
      if (known.length > 0) {
        const chosen = known.filter(([key]) => schema.required?.includes(key) || dice.below(known.length) < 2);
        return Object.fromEntries(chosen.map(([key, each]) => [key, valueFor(each, [...path, key], context)]));
      }
      const secret = maskedFields.test(path[0] ?? '') ? hiddenSecret : echoedSecret;
      return dice.pick<object>([
        { [dice.pick(['redfish_password', 'ipmi_passwd', 'image_pull_secret', 'user_data'])]: secret },
        { nested: [{ adminPass: secret }], image_source: signed(url) },
        { [dice.pick(meaningfulKeys)]: odd(dice) },
      ]);
    }
  }
  if (name === 'rescue_password' || name === 'configdrive' || name === 'agent_token') return hiddenSecret;
  if (name.endsWith('_url')) return signed(url);
  if (schema.format === 'mac') return dice.mac();
  const record = entriesOf(records).find(([kind]) => name.includes(kind))?.[1];
  if (record && dice.chance(80)) return record;
  if (schema.format === 'uuid') return dice.pick([dice.uuid(), records.node, records.port, records.allocation]);
  if (name.endsWith('_interface')) return dice.pick(['fake', 'noop']);
  if (name === 'step') return dice.pick(['wait', 'hold', 'power_on', 'erase_devices', 'apply_configuration']);
  return dice.pick(['a', 'name', 'uuid', 'extra', 'created_at', `CUSTOM_${dice.below(1000)}`, dice.pick(oddTexts)]);
}

const at = (route: Route, version: number): Route => ('at' in route ? (route as IronicRoute).at(version) : route);

function patchFor(route: Route, context: Context): unknown[] {
  const { dice } = context;
  const create = routes.find(({ method, path }) => method === 'POST' && route.path.replace(/\/:\w+$/, '') === path);
  const body = create && at(create, newest).body;
  const fields = entriesOf(body && jsonSchemaOf(body).properties);
  return dice.some(fields, 2).map(([field, schema]) => {
    const op = dice.pick(['add', 'add', 'add', 'replace', 'remove']);
    const key = dice.chance(25) && dice.pick([...meaningfulKeys, '-', '0', '0/args', '~', '1e9', dice.pick(oddTexts)]);
    const value = key === false ? valueFor(schema, [field], context) : odd(dice);
    return { op, path: key === false ? `/${field}` : `/${field}/${key}`, ...(op !== 'remove' && { value }) };
  });
}

/** Replaces, removes or adds one value, at any depth. */
function spoil(value: unknown, dice: Dice): unknown {
  if (typeof value !== 'object' || value === null || dice.chance(10)) return odd(dice);
  const entries = entriesOf(value);
  const index = dice.below(entries.length + 1);
  const entry = entries[index];
  if (!entry) entries.push([dice.pick(oddTexts), odd(dice)]);
  else if (dice.chance(15)) entries.splice(index, 1);
  else entry[1] = spoil(entry[1], dice);
  return Array.isArray(value) ? entries.map(([, each]) => each) : Object.fromEntries(entries);
}

function spoilText(json: string, dice: Dice): string | Buffer {
  return dice.pick<() => string | Buffer>([
    () => json.slice(0, dice.below(json.length + 1)),
    () => json.replace(/:(\d+|true|false|null|"\w*")/, `:${dice.pick(['1e999', '-1e999', 'NaN', '01', "'a'"])}`),
    () => json.replace(/"([^"]*secret)"([,}])/, '$1$2'),
    () => `${'['.repeat(20_000)}${json}${']'.repeat(20_000)}`,
    () => `\ufeff${json}`,
    () => json + json,
    () => Buffer.concat([Buffer.from(json.slice(0, 3)), Buffer.from([0xff, 0xc0]), Buffer.from(json.slice(3))]),
  ])();
}

export function requestFor(declared: Route, context: Context) {
  const { dice, records, url } = context;
  const version = dice.chance(80) ? newest : 1 + dice.below(newest);
  const route = at(declared, version);
  const sample = sampleFor(route, records, signed(url));
  const headers: Record<string, string> = { 'x-openstack-ironic-api-version': `1.${version}` };

  for (const [name, kind] of dice.chance(70) && route.query ? dice.some(entriesOf(route.query), 2).filter(Boolean) : [])
    sample.query[name] = [valueFor(jsonSchemaOf(kind), [name], context)].flat().map(asText).join();
  let body: unknown = sample.body;
  if (route.body && dice.chance(75)) {
    const isPatch = route.method === 'PATCH' && Array.isArray(body);
    const made = isPatch ? patchFor(route, context) : valueFor(jsonSchemaOf(route.body), [], context);
    body = isPatch || dice.chance(60) ? made : { ...(made as object), ...(body as object) };
  }

  const fault = dice.pick(['none', 'none', 'none', 'value', 'value', 'text', 'path', 'query', 'header']);
  if (fault === 'value') body = spoil(body, dice);
  if (fault === 'header') Object.assign(headers, Object.fromEntries([dice.pick(oddHeaders)]));
  if (fault === 'query')
    sample.query[dice.pick([...Object.keys(route.query ?? {}), '__proto__'])] = dice.pick(oddTexts);
  if (fault === 'path') sample.params[dice.pick(route.path.match(/(?<=:)\w+/g) ?? [''])] = dice.pick(oddSegments);
  // A stream that is followed has no end.
  if (route.query?.follow) sample.query.follow = 'false';
  const json = JSON.stringify(body);
  const target = urlOf(sample);
  return {
    method: route.method,
    path: fault === 'query' && dice.chance(30) ? `${target}&${target.split('?')[1]}` : target,
    headers,
    body: route.method === 'GET' ? undefined : fault === 'text' ? spoilText(json ?? '{}', dice) : json,
  };
}

const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
