/**
 * Works out what applying documents would store, and what each host would then do.
 *
 * Guarantees:
 * - It only reads, and asks no BMC and no server. A dry run makes a draft outside any transaction.
 * - `apply` makes the same draft again under the locks of its hosts and their nodes, and stores exactly that.
 */

import { isDeepStrictEqual } from 'node:util';
import { breathe } from '../base/background.ts';
import { type JsonObject, omit } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { holdsData } from '../model/disk-state.ts';
import { occupied } from '../model/disks/record.ts';
import type { AppliedDocument } from '../model/host.ts';
import type { HostRecord } from '../model/host-record.ts';
import { addressesIn, withUrlsOf } from '../model/instance/tenant-urls.ts';
import { restored } from '../model/lost-secrets.ts';
import type { Node } from '../model/node.ts';
import { tenantStates } from '../model/states.ts';
import type { App } from '../services/app.ts';
import { holdingBudget } from '../services/holding.ts';
import { checkedSettings } from '../steps/hardware/bios-values.ts';
import type { Transaction } from '../store/store.ts';
import { tables } from '../store/tables.ts';
import { unsavedRecord } from '../store/unsaved.ts';
import { checkDeclaredHost, secretFindings } from './checks.ts';
import { withoutConfirmation } from './confirmation.ts';
import { FieldFault, findLink, type HostLink, type LinkContext } from './link.ts';
import { hasLostSpec } from './lost-key.ts';
import type { HostManifest, Manifest, Remarks } from './manifest/documents.ts';
import { type SecretGuard, secretGuard } from './secret-guard.ts';
import {
  documentKey,
  hostPageSize,
  hostPages,
  lockHost,
  type Situation,
  secretFields,
  secretOf,
  situationOf,
  situationsOf,
} from './situation.ts';

type Change = AppliedDocument['change'];
export type DataManifest = Exclude<Manifest, HostManifest>;

interface Declared {
  manifest: HostManifest;
  change: Change;
  before: HostRecord | undefined;
  host: HostRecord;
  /** Absent for a host that is unchanged, or names no BMC. */
  link?: HostLink | undefined;
  /** The fields that applying the host sets on its node. */
  arrival?: Partial<Node> | undefined;
}

export interface HostDraft {
  /** Absent for a host that is not in the files, but uses a document that changes. */
  declared?: Declared;
  /** As it will be once everything is stored. */
  situation: Situation;
  /** Whether the host or one of its documents changes. */
  changed: boolean;
  /** Points at a field of the host, or else at the document that changes it. */
  at: Manifest['at'];
}

export interface ApplyDraft extends Remarks {
  documents: Map<DataManifest, Change>;
  hosts: HostDraft[];
}

/** `changed` has the Secrets and settings that are new or altered. */
type Drafting = LinkContext & {
  guardSecret: SecretGuard;
  caller: Caller;
  draft: ApplyDraft;
  changed: Map<string, DataManifest>;
  hold: (situation: Situation) => void;
};

/** Limits the memory that a draft holds in nodes and Secrets. A shared Secret counts once. */
function memoryLimiter(): Drafting['hold'] {
  const [budget, seen] = [holdingBudget(), new WeakSet<object>()];
  return ({ node, secrets }) => {
    for (const each of [node, ...Object.values(secrets)]) if (each && !seen.has(each)) seen.add(budget.hold(each));
  };
}

function changedDocuments({ changed }: Drafting, host: HostRecord): DataManifest[] {
  const secrets = secretFields.flatMap((field) => secretOf(host, field) ?? []);
  const keys = [documentKey('HostFirmwareSettings', host), ...secrets.map((each) => documentKey('Secret', each))];
  return keys.flatMap((key) => changed.get(key) ?? []);
}

/** A machine that is declared to be in use counts as holding data at once, even before it is adopted. */
function arrivalOn(node: Node, { spec, progress }: HostRecord): Partial<Node> | undefined {
  const unrecorded = !holdsData(node) && !tenantStates.includes(node.provision_state);
  const inUse = spec.externallyProvisioned || progress.arrivedInUse;
  return inUse && unrecorded ? occupied(node) : undefined;
}

/** The reconciler writes the image as an admin, so record now which of its URLs a tenant chose. */
function urlsOn(
  node: Node,
  caller: Caller,
  host: HostRecord,
  before: HostRecord | undefined,
): Partial<Node> | undefined {
  const namedBy = ({ url = null, ...rest }: JsonObject = {}): string[] => addressesIn({ ...rest, image_source: url });
  const known = namedBy((before?.spec.image ?? {}) as JsonObject);
  const written = namedBy((host.spec.image ?? {}) as JsonObject).filter((url) => !known.includes(url));
  const tenant_urls = withUrlsOf(caller, node.tenant_urls, written);
  return tenant_urls.length === node.tenant_urls.length ? undefined : { tenant_urls };
}

const locked = async ({ tx }: Drafting, host: HostRecord | undefined): Promise<HostRecord | undefined> =>
  host && tx ? lockHost(tx, host.uuid) : host;

async function declare(run: Drafting, manifest: HostManifest): Promise<Declared> {
  const { app, source } = run;
  const { namespace, name, spec, labels, annotations } = manifest;
  const before = await locked(run, await source.hosts.find({ namespace, name }));
  const declared = { spec, labels, annotations };
  if (before && isDeepStrictEqual({ ...before, ...declared }, before))
    return { manifest, change: 'unchanged', before, host: before };
  const lost = before && hasLostSpec(before);
  const base = lost
    ? (await situationOf(source, before, app.settings)).host
    : (before ?? unsavedRecord(tables.hosts, { namespace, name }));
  const link = await findLink(run, { ...base, ...declared }, before);
  if (link) await run.guardSecret(link.node, before, { ...base, ...declared });
  const respecified = before && !isDeepStrictEqual(lost ? restored(before.spec, spec) : before.spec, spec);
  const progress = {
    // A confirmation holds for the spec that it was given for.
    ...omit(respecified ? withoutConfirmation(base.progress) : base.progress, link?.moved ? ['configured'] : []),
    ...(manifest.inUse && !base.node_uuid && { arrivedInUse: true }),
    spent: base.progress.spent?.filter((key) => annotations[key] === base.annotations[key]),
  };
  const generation = base.generation + (respecified ? 1 : 0);
  const host = { ...base, ...declared, node_uuid: link?.node.uuid ?? null, generation, progress };
  const written = link && { ...arrivalOn(link.node, host), ...urlsOn(link.node, run.caller, host, before) };
  const arrival = written && Object.keys(written).length > 0 ? written : undefined;
  return { manifest, change: before ? 'configured' : 'created', before, host, link, arrival };
}

/** Checks against the BIOS settings that were last read. For an unregistered machine, the step checks them later. */
async function checkBios({ source, changed, draft }: Drafting, { host, node }: Situation): Promise<void> {
  const document = changed.get(documentKey('HostFirmwareSettings', host));
  const offered = document && node ? await source.biosSettings.list({ where: { node_uuid: node.uuid } }) : [];
  if (!document || offered.length === 0) return;
  const all = new Map(Object.entries(document.content));
  try {
    checkedSettings(all, offered);
  } catch (error) {
    const message = messageOf(error);
    const name = [...all.keys()].find((each) => message.includes(`setting ${each}`));
    draft.mistakes.push(document.at(name ? `spec.settings.${name}` : 'spec.settings', message));
  }
}

async function draftHosts(run: Drafting, manifests: readonly HostManifest[]): Promise<void> {
  const { app, source, draft, changed } = run;
  const page: Declared[] = [];
  for (const manifest of manifests) {
    await breathe();
    try {
      page.push(await declare(run, manifest));
    } catch (error) {
      if (!(error instanceof FieldFault)) throw error;
      draft.mistakes.push(manifest.at(error.path, error.message));
    }
  }
  const nodes = page.flatMap(({ link, arrival }) => (link ? { ...link.node, ...arrival } : []));
  const hosts = page.map(({ host }) => host);
  const situations = await situationsOf(source, hosts, app.settings, { nodes, documents: changed });
  for (const [index, situation] of situations.entries()) {
    await breathe();
    run.hold(situation);
    const declared = page[index] as Declared;
    const { node_uuid, spec } = declared.host;
    const hasPort =
      spec.bootMACAddress !== undefined ||
      (node_uuid !== null && (await source.ports.count({ node_uuid, pxe_enabled: true })) > 0);
    checkDeclaredHost(app, situation, declared.manifest, hasPort, draft);
    await checkBios(run, situation);
    const differs = declared.change !== 'unchanged' || changedDocuments(run, declared.host).length > 0;
    draft.hosts.push({ declared, situation, changed: differs, at: declared.manifest.at });
  }
}

/** Hosts that are not in the files, but use a document that changes. */
async function draftOthers(run: Drafting, applied: Set<string>): Promise<void> {
  const { app, source, draft, changed } = run;
  const unused = new Set(changed.values());
  const use = (host: HostRecord): DataManifest | undefined => {
    const documents = changedDocuments(run, host);
    for (const document of documents) unused.delete(document);
    return documents[0];
  };
  for (const { situation } of draft.hosts) use(situation.host);
  for await (const page of changed.size > 0 ? hostPages(source) : []) {
    const others: HostRecord[] = [];
    for (const listed of page.filter((each) => !applied.has(documentKey('BareMetalHost', each)) && use(each))) {
      const host = await locked(run, listed);
      if (host) others.push(host);
    }
    for (const situation of await situationsOf(source, others, app.settings, { documents: changed })) {
      await breathe();
      const { host } = situation;
      const at: Manifest['at'] = (_path, message) =>
        (use(host) as DataManifest).at('', `Host ${host.name}: ${message}`);
      draft.mistakes.push(...secretFindings(situation).wrong.map(([path, message]) => at(path, message)));
      await checkBios(run, situation);
      draft.hosts.push({ situation, changed: true, at });
    }
  }
  for (const document of draft.mistakes.length === 0 ? unused : []) {
    const { kind, namespace, name } = document;
    draft.notes.push(document.at('metadata.name', `No host uses ${kind} ${namespace}/${name} yet.`));
  }
}

export async function draftApply(
  app: App,
  caller: Caller,
  manifests: readonly Manifest[],
  tx?: Transaction,
): Promise<ApplyDraft> {
  const source = tx ?? app.store;
  const draft: ApplyDraft = { documents: new Map(), hosts: [], mistakes: [], notes: [] };
  const run: Drafting = {
    hold: memoryLimiter(),
    guardSecret: secretGuard(app, source, new Set(manifests.map((each) => documentKey(each.kind, each)))),
    app,
    caller,
    source,
    tx,
    linked: new Map(),
    macs: new Map(),
    draft,
    changed: new Map(),
  };
  for (const manifest of manifests) {
    if (manifest.kind === 'BareMetalHost') continue;
    await breathe();
    const { kind, namespace, name, content } = manifest;
    const stored = await source.hostDocuments.find({ kind, namespace, name });
    const change = !stored ? 'created' : isDeepStrictEqual(stored.content, content) ? 'unchanged' : 'configured';
    draft.documents.set(manifest, change);
    if (change !== 'unchanged') run.changed.set(documentKey(kind, manifest), manifest);
  }
  const hosts = manifests.filter((each) => each.kind === 'BareMetalHost');
  for (let from = 0; from < hosts.length; from += hostPageSize)
    await draftHosts(run, hosts.slice(from, from + hostPageSize));
  await draftOthers(run, new Set(hosts.map((each) => documentKey(each.kind, each))));
  return draft;
}
