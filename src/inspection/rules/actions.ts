import type { Budget } from '../../base/budget.ts';
import { isObject, type JsonObject, objectIn } from '../../base/json.ts';
import { type ApiCall, type InspectionDraft, type LogLevel, setCapabilities } from '../kit/draft.ts';
import { stringAt, type Value } from '../kit/values.ts';
import {
  append,
  type Change,
  changeAt,
  changeField,
  parsePath,
  writableNodeFields,
  writablePortFields,
} from './attributes.ts';
import { isTrueInRule } from './conditions.ts';
import { findOperation, isLiteral, type Signature } from './signature.ts';
import { asText } from './template.ts';

interface Context {
  rule: string;
  /** Charged for any data that an action processes besides its arguments. */
  budget: Budget;
}

interface Action extends Signature {
  /** The action only produces a message. It runs even when a field is missing, and sees secrets masked. */
  messageOnly?: true;
  run(args: JsonObject, draft: InspectionDraft, context: Context): void;
}

/** What the action `fail` throws. */
export class Rejection extends Error {}

type Editor = (args: JsonObject, draft: InspectionDraft, change: Change) => void;

/** The three actions that set, extend and remove something at a path. */
function editing(names: [string, string, string], target: string[], edit: Editor): [string, Action][] {
  const required = [...target, 'path'];
  return [
    [names[0], { required: [...required, 'value'], run: (args, draft) => edit(args, draft, () => args.value) }],
    [
      names[1],
      {
        required: [...required, 'value'],
        optional: ['unique'],
        run: (args, draft, { budget }) =>
          edit(args, draft, append(args.value ?? null, isTrueInRule(args.unique), budget)),
      },
    ],
    [names[2], { required, run: (args, draft) => edit(args, draft, () => undefined) }],
  ];
}

const editNode: Editor = ({ path, value = null }, { node, sentInfo }, change) => {
  changeField(node, writableNodeFields, path, change);
  const [field, key, ...deeper] = parsePath(path);
  if (field !== 'driver_info' || deeper.length > 0) return;
  Object.assign(sentInfo, key === undefined ? isObject(value) && value : { [key]: value });
};

const editPort: Editor = ({ port_id, path }, { ports }, change) => {
  const wanted = asText(port_id).toLowerCase();
  const port = ports.find((each) => each.uuid === wanted || each.address === wanted);
  if (!port) throw new Error('"port_id" is not the MAC address or UUID of a port of this node.');
  changeField(port, writablePortFields, path, change);
};

function setCapability(draft: InspectionDraft, { budget }: Context, name: Value, value: string | null): void {
  budget.spendOn(draft.node.properties.capabilities);
  setCapabilities(draft, [[asText(name), value]]);
}

const mostTraits = 50;

function addTrait({ name }: JsonObject, { node }: InspectionDraft): void {
  if (typeof name !== 'string' || !/^\w{1,255}$/.test(name)) {
    throw new Error('"name" must be a trait such as CUSTOM_GPU: at most 255 letters, digits and underscores.');
  }
  node.traits = [...new Set([...node.traits, name])];
  if (node.traits.length > mostTraits) throw new Error(`A node has at most ${mostTraits} traits.`);
}

const levels = new Map<string, LogLevel>([
  ['debug', 'debug'],
  ['info', 'info'],
  ['warning', 'warn'],
  ['error', 'error'],
  ['critical', 'error'],
]);

function logLevel(level: Value = 'info'): LogLevel {
  const found = levels.get(asText(level).toLowerCase());
  if (found) return found;
  throw new Error(`"level" must be one of ${[...levels.keys()].join(', ')}.`);
}

function bounded(args: JsonObject, name: string, fallback: number, least: number, most: number): number {
  const value = Number(args[name] ?? fallback);
  if (value >= least && value <= most) return value;
  throw new Error(`"${name}" must be a number from ${least} to ${most}.`);
}

function apiCall(args: JsonObject, rule: string): ApiCall {
  const url = asText(args.url);
  const scheme = /^https?(?=:\/\/)/.exec(url)?.[0];
  if (!scheme || !URL.canParse(url)) throw new Error('"url" must be an http:// or https:// address.');
  const headers = Object.entries(objectIn(args.headers));
  return {
    rule,
    url,
    headers: Object.fromEntries(headers.map(([name, value]) => [name, asText(value)])),
    proxy: stringAt(args.proxies, scheme) ?? stringAt(args.proxies, 'all') ?? null,
    timeoutSeconds: bounded(args, 'timeout', 5, 0.001, 300),
    retries: bounded(args, 'retries', 3, 0, 10),
    backoffSeconds: bounded(args, 'backoff_factor', 0.3, 0, 60),
  };
}

const actions = new Map<string, Action>([
  [
    'fail',
    {
      required: ['msg'],
      messageOnly: true,
      run({ msg }) {
        throw new Rejection(asText(msg));
      },
    },
  ],
  [
    'log',
    {
      required: ['msg'],
      optional: ['level'],
      messageOnly: true,
      check: ({ level }) => isLiteral(level) && logLevel(level),
      run: ({ msg, level }, { logs }) => logs.push({ level: logLevel(level), message: asText(msg) }),
    },
  ],
  ...editing(['set-attribute', 'extend-attribute', 'del-attribute'], [], editNode),
  ...editing(['set-plugin-data', 'extend-plugin-data', 'unset-plugin-data'], [], ({ path }, { plugin_data }, change) =>
    changeAt(plugin_data, parsePath(path), change),
  ),
  ...editing(['set-port-attribute', 'extend-port-attribute', 'del-port-attribute'], ['port_id'], editPort),
  [
    'set-capability',
    {
      required: ['name', 'value'],
      run: ({ name, value }, draft, context) =>
        setCapability(draft, context, name, typeof value === 'boolean' ? String(value) : asText(value)),
    },
  ],
  [
    'unset-capability',
    { required: ['name'], run: ({ name }, draft, context) => setCapability(draft, context, name, null) },
  ],
  ['add-trait', { required: ['name'], run: addTrait }],
  [
    'remove-trait',
    {
      required: ['name'],
      run({ name }, { node }) {
        node.traits = node.traits.filter((trait) => trait !== name);
      },
    },
  ],
  [
    'api-call',
    {
      required: ['url'],
      optional: ['headers', 'proxies', 'timeout', 'retries', 'backoff_factor'],
      run: (args, { calls }, { rule }) => calls.push(apiCall(args, rule)),
    },
  ],
]);

export function findAction(op: string): Action {
  return findOperation(actions, op);
}
