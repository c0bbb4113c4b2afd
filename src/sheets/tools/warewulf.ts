// Warewulf's nodes.conf. A node has what its profiles have, in their order, unless it says otherwise.
import { isObject, type Json, type JsonObject, objectIn, objectsIn } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { misspeltAs } from '../../model/nearest.ts';
import { type Convert, type Tool, textIn, valueAt, wordsOf } from './tool.ts';

function overlay(under: JsonObject, over: JsonObject): JsonObject {
  const result = new Map(Object.entries(under));
  for (const [key, value] of Object.entries(over)) {
    if (value === 'UNDEF' || value === 'UNSET') result.delete(key);
    else if (isObject(value)) result.set(key, overlay(objectIn(result.get(key)), value));
    else if (value != null && value !== '') result.set(key, value);
  }
  return Object.fromEntries(result);
}

/** Old files have `ipmi ipaddr` where new ones have `ipaddr` under `ipmi`, and upgraded ones have both. */
function nested(node: JsonObject): JsonObject {
  const entries = Object.entries(node);
  const old = entries.flatMap(([key, value]) => (key.startsWith('ipmi ') ? [[key.slice(5), value] as const] : []));
  const rest = entries.filter(([key]) => !key.startsWith('ipmi '));
  return { ...Object.fromEntries(rest), ipmi: { ...Object.fromEntries(old), ...objectIn(node.ipmi) } };
}

const listedIn = (node: Json | undefined): string[] => [valueAt(node, 'profiles') ?? []].flat().map(textIn);

/** A profile's own profiles come before it, and `~name` takes one away. */
function profilesOf(names: readonly string[], profiles: Json | undefined): string[] {
  const seen = new Set<string>();
  const expand = (name: string): string[] =>
    seen.has(name) ? [] : (seen.add(name), [...listedIn(valueAt(profiles, name)).flatMap(expand), name]);
  return names.flatMap(expand).filter((name) => !name.startsWith('~') && !seen.has(`~${name}`));
}

function macOf(device: JsonObject): string {
  const typo = Object.keys(device).find((key) => misspeltAs(key, ['hwaddr']));
  if (typo) throw invalid(`A device has "${clip(typo, 40)}". Did you mean "hwaddr"?`);
  return textIn(device.hwaddr);
}

/** InfiniBand's addresses are no MACs, and a node that is yet to be discovered may have zeros. */
const macs: Convert = (devices) =>
  objectsIn(Object.values(objectIn(devices)))
    .filter(({ type }) => !/^infiniband$/i.test(textIn(type)))
    .map(macOf)
    .filter((address) => !/^[0:]*$|^(\w\w:){19}/.test(address));

const notRoot = { leftOut: 'Warewulf does not say which disk takes the system. To choose one, add "root_device".' };

export const warewulf: Tool = {
  name: 'Warewulf',
  find: (documents, warn) =>
    documents.flatMap((root, document) => {
      const [profiles, nodes] = [valueAt(root, 'nodeprofiles'), Object.entries(objectIn(valueAt(root, 'nodes')))];
      const isWarewulf =
        (profiles ?? valueAt(root, 'WW_INTERNAL')) !== undefined ||
        nodes.some(([, node]) => valueAt(node, 'network devices') ?? valueAt(node, 'ipmi', 'ipaddr'));
      return (isWarewulf ? nodes : []).map(([name, node]) => {
        const listed = listedIn(node);
        const names = profilesOf(listed.length > 0 ? listed : ['default'], profiles);
        for (const lacking of names.filter((each) => each !== 'default' && valueAt(profiles, each) === undefined))
          warn(`The profile "${clip(lacking, 60)}" is not under "nodeprofiles", so nothing was taken from it.`);
        const layers = [...names.map((each) => valueAt(profiles, each)), node].map((each) => nested(objectIn(each)));
        return { document, path: ['nodes', name], node: { ...layers.reduce(overlay, {}), name, profiles: names } };
      });
    }),
  keys: {
    name: 'name',
    comment: 'description',
    profiles: 'profiles',
    tags: 'tags',
    'cluster name': 'cluster',
    'image name': 'image',
    'container name': ['image', (value, node) => (node['image name'] ? undefined : value)],
    'network devices': ['mac', macs],
    'ipmi.ipaddr': ['bmc', (value) => `ipmi://${textIn(value)}`],
    'ipmi.port': 'ipmi_port',
    'ipmi.username': 'username',
    'ipmi.password': 'password',
    'ipmi.interface': ['ipmi_protocol_version', wordsOf({ lan: '1.5', lanplus: null })],
    root_device: 'root_device',
    disks: notRoot,
  },
  open: {},
  bmcAdvice: 'Give it as "ipaddr" under "ipmi".',
};
