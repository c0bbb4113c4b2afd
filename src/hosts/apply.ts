/**
 * Stores documents, all or none.
 *
 * Guarantees:
 * - Images and BMCs are checked first, outside any transaction, and a dry run opens none.
 * - A loss is accepted only with the confirmation of the tenant and the work that the host has at that moment.
 */
import { breathe } from '../base/background.ts';
import type { Caller } from '../model/caller.ts';
import type { AppliedDocument, ApplyRequest, ApplyResult, Loss } from '../model/host.ts';
import { cannotSetSecureBoot } from '../model/instance/dropped-options.ts';
import type { App } from '../services/app.ts';
import type { Work } from '../services/records.ts';
import type { Readers } from '../store/store.ts';
import { checkSpec } from './checks.ts';
import { isConfirmed, withConfirmation } from './confirmation.ts';
import { type ApplyDraft, draftApply, type HostDraft } from './draft.ts';
import { storeLink } from './link.ts';
import { type Manifest, type Remarks, readManifests } from './manifest/documents.ts';
import { lossOf } from './need.ts';
import { holdOn, outlookOf } from './outlook.ts';
import { createHostPreflight } from './preflight.ts';
import { type Prospect, prospectOf } from './prospect.ts';
import { announce } from './reconcile.ts';
import { hostStateOf } from './status.ts';

type Prospects = Map<HostDraft, Prospect>;

async function prospectsOf(app: App, source: Readers, hosts: readonly HostDraft[]): Promise<Prospects> {
  const prospects: Prospects = new Map();
  for (const draft of hosts) {
    await breathe();
    const prospect = await prospectOf(app, source, draft.situation);
    if (prospect) prospects.set(draft, prospect);
  }
  return prospects;
}

function unconfirmedIn(prospects: Prospects, { confirm = [] }: ApplyRequest): Loss[] {
  return [...prospects].flatMap(([{ situation }, { stake, work }]) =>
    stake && !isConfirmed(situation.host.progress, stake) && !confirm.includes(stake.loss.confirmation)
      ? { ...stake.loss, work }
      : [],
  );
}

const checkedFields = { bmc: 'spec.bmc', image: 'spec.image', disk: 'spec.rootDeviceHints', steps: 'spec' };

/**
 * A bad image is a mistake in the files. An unusable BMC is one only if a tenant would be removed: a new machine may
 * not be cabled yet, and its host just waits. A host that this apply doesn't change blocks no other.
 */
async function check(
  app: App,
  caller: Caller,
  prospects: Prospects,
  remarks: Remarks,
  signal: AbortSignal,
): Promise<void> {
  const preflight = createHostPreflight(app, caller, signal);
  const due = [...prospects].filter(([{ situation }]) => !holdOn(situation.host));
  await Promise.all(due.map(async ([, prospect]) => (prospect.work.checks = await preflight(prospect))));
  for (const [{ situation, changed, at }, { stake, work }] of due) {
    const asks = stake && !isConfirmed(situation.host.progress, stake);
    for (const { name, message } of work.checks.filter(({ ok }) => !ok)) {
      const path = message.includes(cannotSetSecureBoot) ? 'spec.bootMode' : checkedFields[name];
      const mayPass = path === checkedFields.bmc || path === checkedFields.steps;
      if (asks || (changed && (stake || !mayPass))) remarks.mistakes.push(at(path, `${path}: ${message}`));
      else remarks.notes.push(at(path, `${path}: ${message} The host waits, and erases nothing until then.`));
    }
  }
}

async function storeHost(work: Work, draft: HostDraft, prospect: Prospect | undefined): Promise<void> {
  const { tx } = work;
  const { declared, situation, changed } = draft;
  const { host } = situation;
  const stake = prospect?.stake;
  if (!changed && (!stake || isConfirmed(host.progress, stake))) return;
  if (declared?.link) await storeLink(work, declared.link, host, declared.before);
  if (declared?.link && declared.arrival) await tx.nodes.update(declared.link.node.uuid, declared.arrival);
  const announced = hostStateOf(situation);
  const progress = { ...withConfirmation(host.progress, stake), announced };
  const { uuid, namespace, name, spec, labels, annotations, node_uuid, generation } = host;
  const fields = { spec, labels, annotations, node_uuid, generation, progress };
  await (declared && !declared.before
    ? tx.hosts.insert({ uuid, namespace, name, ...fields })
    : tx.hosts.update(uuid, fields));
  await announce(tx, host, announced);
}

async function store(work: Work, { documents, hosts }: ApplyDraft, prospects: Prospects): Promise<void> {
  const { hostDocuments } = work.tx;
  for (const [{ kind, namespace, name, content }, change] of documents) {
    if (change === 'created') await hostDocuments.insert({ kind, namespace, name, content });
    if (change === 'configured') await hostDocuments.updateWhere({ kind, namespace, name }, { content });
  }
  for (const draft of hosts) {
    await breathe();
    await storeHost(work, draft, prospects.get(draft));
  }
}

function documentsOf(manifests: readonly Manifest[], draft: ApplyDraft, prospects: Prospects): AppliedDocument[] {
  const hosts = new Map(draft.hosts.map((each) => [each.declared?.manifest, each]));
  return manifests.map((manifest) => {
    const { kind, namespace, name } = manifest;
    if (manifest.kind !== 'BareMetalHost')
      return { kind, namespace, name, change: draft.documents.get(manifest) ?? 'unchanged' };
    const host = hosts.get(manifest) as Required<HostDraft>;
    const [plan, work] = [outlookOf(host.situation), prospects.get(host)?.work];
    return { kind, namespace, name, change: host.declared.change, plan, work };
  });
}

export async function applyDocuments(
  app: App,
  caller: Caller,
  request: ApplyRequest,
  signal: AbortSignal,
): Promise<ApplyResult> {
  const read: Remarks = { mistakes: [], notes: [] };
  const manifests = await readManifests(request, read);
  for (const manifest of manifests) if (manifest.kind === 'BareMetalHost') checkSpec(manifest, read);
  const refused = { applied: false, documents: [], unconfirmed: [] };
  if (read.mistakes.length > 0) return { ...refused, ...read };

  const draft = await draftApply(app, caller, manifests);
  const remarks = { mistakes: draft.mistakes, notes: [...read.notes, ...draft.notes] };
  if (remarks.mistakes.length > 0) return { ...refused, ...remarks };
  const prospects = await prospectsOf(app, app.store, draft.hosts);
  if (request.checks !== false) await check(app, caller, prospects, remarks, signal);
  if (remarks.mistakes.length > 0) return { ...refused, ...remarks };
  const documents = documentsOf(manifests, draft, prospects);
  const shown = { ...remarks, applied: false, documents, unconfirmed: unconfirmedIn(prospects, request) };
  if (request.dry_run || shown.unconfirmed.length > 0) return shown;

  return app.store.transaction(async (tx) => {
    await tx.exclusive('hosts');
    const final = await draftApply(app, caller, manifests, tx);
    if (final.mistakes.length > 0) return { ...refused, ...remarks, mistakes: final.mistakes };
    const atStake = await prospectsOf(
      app,
      tx,
      final.hosts.filter(({ situation }) => lossOf(situation)),
    );
    const unconfirmed = unconfirmedIn(atStake, request);
    if (unconfirmed.length === 0) await store({ app, tx, caller }, final, atStake);
    return { ...shown, applied: unconfirmed.length === 0, unconfirmed };
  });
}
