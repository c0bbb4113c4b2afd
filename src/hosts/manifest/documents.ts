// Turns files into checked documents. Nothing here knows what is stored.
import { breathe } from '../../base/background.ts';
import { isObject, type Json } from '../../base/json.ts';
import { clip, formatBytes } from '../../base/text.ts';
import { Refusal } from '../../model/errors.ts';
import type { AppliedDocument, ApplyRequest, HostSpec, ManifestRemark } from '../../model/host.ts';
import { didYouMean } from '../../model/nearest.ts';
import { argumentsOf, detached, formerStatus, inspect, isPhasedReboot, paused, reboot } from './annotations.ts';
import {
  choiceField,
  type FieldPosition,
  type FieldReader,
  mapping,
  must,
  skipped,
  textField,
  texts,
  unsupportedField,
} from './fields.ts';
import { hostSpec, namespaceName, objectName } from './spec.ts';
import { createAllowance, type Item, jsonOf, manifestLimits, readYamlInSteps, YamlFault } from './yaml.ts';

type Texts = Record<string, string>;
type Kind = AppliedDocument['kind'];

type Content =
  | { kind: 'BareMetalHost'; spec: HostSpec; labels: Texts; annotations: Texts; inUse: boolean }
  | { kind: 'Secret' | 'HostFirmwareSettings'; content: Texts };

export type Manifest = Content & {
  namespace: string;
  name: string;
  /** A remark on the line of that field, or of the nearest one around it. */
  at: (path: string, message: string) => ManifestRemark;
};
export type HostManifest = Extract<Manifest, { kind: 'BareMetalHost' }>;
export type Remarks = { mistakes: ManifestRemark[]; notes: ManifestRemark[] };

const metadata = mapping(
  {
    name: objectName,
    namespace: namespaceName,
    labels: texts(100, 255),
    annotations: texts(100, 256 * 1024),
    ownerReferences: unsupportedField(),
    finalizers: skipped,
    uid: skipped,
    generation: skipped,
    generateName: skipped,
    resourceVersion: skipped,
    creationTimestamp: skipped,
    deletionTimestamp: unsupportedField('Use `wrought delete host`.'),
    deletionGracePeriodSeconds: skipped,
    managedFields: skipped,
    selfLink: skipped,
  },
  ['name'],
);

const anything: FieldReader<Json> = jsonOf;
const metal3 = { apiVersion: choiceField(['metal3.io/v1alpha1']), kind: textField(), metadata, status: anything };
const needed = ['apiVersion', 'metadata'] as const;
const secretData = texts(100, 2 * manifestLimits.secretBytes);

/** Metal³'s own sample has them as a list of one-line mappings. */
const biosSettings: FieldReader<Texts> = (item, place) => {
  const isList = item.kind === 'list' && item.items.every(({ kind }) => kind === 'map');
  const entries = isList ? item.items.flatMap((each) => (each.kind === 'map' ? each.entries : [])) : [];
  if (new Set(entries.map(({ key }) => key)).size < entries.length) return must(place, 'without a name twice');
  return texts(2000, 4096)(isList ? { line: item.line, kind: 'map', entries } : item, place);
};

const hostDocument = mapping({ ...metal3, spec: hostSpec }, needed);
const settingsDocument = mapping({ ...metal3, spec: mapping({ settings: biosSettings }) }, needed);
const secretDocument = mapping(
  {
    apiVersion: choiceField(['v1']),
    kind: textField(),
    metadata,
    type: textField(),
    data: secretData,
    stringData: secretData,
    immutable: unsupportedField(),
  },
  needed,
);

const switches = [paused, detached, inspect, reboot];

function readAnnotations(given: Texts, { report }: FieldPosition): Texts {
  const entries = Object.entries(given).flatMap(([written, value]): [string, string][] => {
    const path = `metadata.annotations.${clip(written, 100)}`;
    const place = { report, path, line: report.lines.get(`metadata.annotations.${written}`) ?? 1 };
    const key = written.replace(/^[^/]*metal3\.io(\/(paused|detached|status)$)?/i, (start) => start.toLowerCase());
    if (key === formerStatus || key === 'kubectl.kubernetes.io/last-applied-configuration') return [];
    if (key === reboot || isPhasedReboot(key)) {
      const { mode = 'soft', force } = argumentsOf(value) ?? { mode: null };
      if (mode !== 'soft' && mode !== 'hard') must(place, `empty, or JSON in quotes such as '{"mode": "hard"}'`);
      if (force) report.note(place.line, `"force" in ${path} is not supported: only a provisioned host is rebooted.`);
    } else if (key === inspect && !/^(disabled)?$/i.test(value)) must(place, 'empty, or "disabled"');
    else if (!switches.includes(key) && /^(baremetalhost|inspect|reboot)\.metal3\.io/.test(key)) {
      // A misspelt `paused` or `detached` would let the host be erased.
      if (/^baremetalhost\.metal3\.io\/(pau|det)/.test(key))
        report.mistake(place.line, `${path} is not a supported annotation.${didYouMean(key, switches)}`);
      else report.note(place.line, `${path} is not supported, and has no effect.`);
    }
    return [[key, key === inspect ? value.toLowerCase() : value]];
  });
  return Object.fromEntries(entries);
}

/** Whether a status from another installation says that a tenant may be on the machine. */
function saysInUse(status: Json | undefined): boolean {
  const state = isObject(status) && isObject(status.provisioning) ? status.provisioning.state : undefined;
  return state === 'provisioned' || state === 'externally provisioned';
}

type Read = (Content & { metadata: { name: string; namespace?: string } }) | undefined;

function readHost(item: Item, place: FieldPosition): Read {
  const document = hostDocument(item, place);
  if (!document) return undefined;
  const { labels = {}, annotations = {} } = document.metadata;
  const former = argumentsOf(annotations[formerStatus]);
  if (!former) must({ ...place, path: `metadata.annotations.${formerStatus}` }, 'a JSON object');
  const { spec = {}, status } = document;
  const inUse = saysInUse(status) || saysInUse(former);
  const content = { spec, labels, annotations: readAnnotations(annotations, place), inUse };
  return { kind: 'BareMetalHost', metadata: document.metadata, ...content };
}

function readSecret(item: Item, place: FieldPosition): Read {
  const document = secretDocument(item, place);
  if (!document) return undefined;
  const decoded = Object.entries(document.data ?? {}).map(([key, value]): [string, Buffer] => {
    const packed = value.replace(/\s/g, '');
    const bytes = Buffer.from(packed, 'base64');
    const line = place.report.lines.get(`data.${key}`) ?? place.line;
    if (bytes.toString('base64').replace(/=+$/, '') !== packed.replace(/=+$/, ''))
      must({ ...place, path: 'This value of data', line }, 'base64. Encode it, or move it to stringData');
    return [key, bytes];
  });
  const plain = Object.entries(document.stringData ?? {}).map(([key, value]) => [key, Buffer.from(value)] as const);
  const all = [...new Map([...decoded, ...plain])];
  if (all.reduce((sum, [, bytes]) => sum + bytes.length, 0) > manifestLimits.secretBytes)
    must({ ...place, path: 'A Secret' }, `at most ${formatBytes(manifestLimits.secretBytes)}`);
  const content = Object.fromEntries(all.map(([key, bytes]) => [key, bytes.toString('base64')]));
  return { kind: 'Secret', metadata: document.metadata, content };
}

function readSettings(item: Item, place: FieldPosition): Read {
  const document = settingsDocument(item, place);
  return (
    document && { kind: 'HostFirmwareSettings', metadata: document.metadata, content: document.spec?.settings ?? {} }
  );
}

const readers: Record<Kind, (item: Item, place: FieldPosition) => Read> = {
  BareMetalHost: readHost,
  Secret: readSecret,
  HostFirmwareSettings: readSettings,
};
const kinds = Object.keys(readers) as Kind[];

/** Metal³'s other kinds, so that a misspelt kind of its group can be refused. */
const otherKinds =
  /^(HardwareData|FirmwareSchema|HostFirmwareComponents|HostUpdatePolicy|PreprovisioningImage|DataImage|BMCEventSubscription|HostClaim|HostDeployPolicy|HostNetworkAttachment|BareMetalSwitch)$/i;

const entryOf = (item: Item, name: string): Item | undefined =>
  item.kind === 'map' ? item.entries.find(({ key }) => key.toLowerCase() === name.toLowerCase())?.item : undefined;

function textOf(item: Item, name: string): string {
  const entry = entryOf(item, name);
  return entry?.kind === 'scalar' ? entry.text.trim() : '';
}

/** A list stands for its items, as `kubectl get` and `wrought get hosts --json` print them. */
function unpacked(item: Item): Item[] {
  const items = /List$/i.test(textOf(item, 'kind')) ? entryOf(item, 'items') : item;
  return items?.kind === 'list' ? items.items : [item];
}

function readDocument(item: Item, file: string, namespace: string, { mistakes, notes }: Remarks): Manifest | undefined {
  const { line } = item;
  const written = textOf(item, 'kind');
  const kind = kinds.find((each) => each.toLowerCase() === written.toLowerCase());
  if (!/^\w{1,63}$/.test(written)) {
    const message = `A document's kind must be one of ${kinds.join(', ')}, spelt just so. Make a title a comment with #.`;
    return void mistakes.push({ file, line: entryOf(item, 'kind')?.line ?? line, message });
  }
  if (!kind) {
    const misspelt = textOf(item, 'apiVersion').startsWith('metal3.io/') && !otherKinds.test(written);
    const advice = misspelt ? didYouMean(written, kinds) : ' The document is skipped.';
    return void (misspelt ? mistakes : notes).push({
      file,
      line,
      message: `kind ${written} is not supported.${advice}`,
    });
  }
  const lines = new Map<string, number>();
  const before = mistakes.length;
  const report: FieldPosition['report'] = {
    lines,
    mistake: (at, message) => void mistakes.push({ file, line: at, message }),
    note: (at, message) => void notes.push({ file, line: at, message }),
  };
  const read = readers[kind](item, { path: '', line, report });
  if (!read || mistakes.length > before) return undefined;
  const lineOf = (path: string): number => lines.get(path) ?? (path ? lineOf(path.replace(/\.?[^.]*$/, '')) : line);
  const { metadata: names, ...content } = read;
  const at: Manifest['at'] = (path, message) => ({ file, line: lineOf(path), message });
  return { ...content, name: names.name, namespace: names.namespace ?? namespace, at };
}

const mostMistakes = 200;

/** Explains the invisible leftovers of copying a file from a web page, which cause confusing mistakes. */
function withPastedCause(mistake: ManifestRemark, lines: readonly string[]): ManifestRemark {
  const line = lines[mistake.line - 1] ?? '';
  if (line.startsWith('```'))
    return { ...mistake, message: "This is Markdown's fence, not YAML. Remove the ``` lines." };
  if (!/[^\S \t]/.test(line)) return mistake;
  return { ...mistake, message: `${mistake.message} The line has a no-break space: type a plain one.` };
}

export async function readManifests(
  { files, namespace = 'default' }: ApplyRequest,
  remarks: Remarks,
): Promise<Manifest[]> {
  if (files.reduce((sum, file) => sum + Buffer.byteLength(file.text), 0) > manifestLimits.bytes)
    throw new Refusal('too-large', `The files have over ${formatBytes(manifestLimits.bytes)}. Apply them in parts.`);
  const found = new Map<string, Manifest>();
  const allowance = createAllowance();
  let documents = 0;
  for (const { name: file, text: saved } of files) {
    const content = saved.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
    const earlier = remarks.mistakes.length;
    try {
      for (const tree of readYamlInSteps(content, allowance)) {
        await breathe();
        for (const item of tree ? unpacked(tree) : []) {
          await breathe();
          if (remarks.mistakes.length >= mostMistakes) break;
          if (++documents > manifestLimits.documents)
            throw new Refusal(
              'too-large',
              `The files have over ${manifestLimits.documents} documents. Apply them in parts.`,
            );
          const manifest = readDocument(item, file, namespace, remarks);
          if (!manifest) continue;
          const key = `${manifest.kind} ${manifest.namespace}/${manifest.name}`;
          const first = found.get(key)?.at('', '');
          if (first)
            remarks.mistakes.push(
              manifest.at('metadata.name', `${key} is at ${first.file}:${first.line} too. Remove or rename one.`),
            );
          else found.set(key, manifest);
        }
        if (remarks.mistakes.length >= mostMistakes) break;
      }
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      remarks.mistakes.push({ file, line: error.line, message: error.message });
    }
    const own = remarks.mistakes.splice(earlier, Infinity).slice(0, mostMistakes);
    const lines = own.length > 0 ? content.split('\n') : [];
    remarks.mistakes.push(...own.map((mistake) => withPastedCause(mistake, lines)));
  }
  if (found.size === 0 && remarks.mistakes.length === 0) {
    const message = `There is no document of kind ${kinds.join(', ')} here.`;
    remarks.mistakes.push({ file: files[0]?.name ?? '', line: 1, message });
  }
  return [...found.values()];
}
