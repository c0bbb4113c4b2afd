// The use cases that every kind of record shares.
//
// Guarantees:
// - A record that the caller may not see looks like one that doesn't exist.
// - A change is computed from the record under its lock, so concurrent edits are all kept.
import { isDeepStrictEqual } from 'node:util';
import type { Json, JsonObject } from '../base/json.ts';
import { maskedUrlAt, unmask } from '../base/masking.ts';
import { clip } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { invalid, notFound, Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { allowed, authorize, type PolicyName, type PolicyTarget } from '../model/policy.ts';
import type { Stored } from '../model/stored.ts';
import type { Where } from '../store/filter.ts';
import type { Reader, Writer } from '../store/repository.ts';
import { danglingReference } from '../store/sql/errors.ts';
import type { Readers, Transaction } from '../store/store.ts';
import { type RecordOf, type TableKey, tables } from '../store/tables.ts';
import type { App } from './app.ts';
import { normalizeUuid } from './identity.ts';

/** What a rule works with, inside the transaction. */
export interface Work {
  app: App;
  caller: Caller;
  tx: Transaction;
}

/** The locked node of a record that has one. */
type NodeOf<T> = T extends { node_uuid: string } ? Node : Node | undefined;

export interface RecordRules<K extends TableKey, T = RecordOf<K>> {
  table: K;
  /** `list` is the right to list everybody's records. */
  policies: Record<'get' | 'list' | 'create' | 'update' | 'delete', PolicyName>;
  /**
   * For records that projects can own: whose owner and lessee apply, and a filter for records that match one of `ways`.
   */
  tenancy?: { rightsOf: 'itself' | 'its node'; list: PolicyName; within(ways: PolicyTarget[]): Where<T> };
  deletePolicy?(app: App, caller: Caller): PolicyName;
  /** With `tenancy`, it must authorise the caller itself. */
  create?(work: Work, given: Partial<T>): Promise<T>;
  /** Refuses a change, or returns it with whatever follows from it. */
  checkUpdate?(
    work: Work,
    record: T,
    change: Partial<T>,
    node: NodeOf<T>,
    edit: RecordEdit<T>,
  ): Promise<Partial<T>> | Partial<T>;
  afterUpdate?(work: Work, before: T, after: T): Promise<void>;
  beforeDelete?(work: Work, record: T, node: NodeOf<T>): Promise<void> | void;
}

type Listed = 'node' | 'allocation' | 'runbook' | 'port' | 'portgroup' | 'volume' | 'inspection_rule';

/** The usual rights. Chassis and deploy templates have no right of their own to list. */
export function policiesOf(kind: Listed | 'chassis' | 'deploy_template'): RecordRules<TableKey>['policies'] {
  return {
    get: `baremetal:${kind}:get`,
    list: kind === 'chassis' || kind === 'deploy_template' ? `baremetal:${kind}:get` : `baremetal:${kind}:list_all`,
    create: `baremetal:${kind}:create`,
    update: `baremetal:${kind}:update`,
    delete: `baremetal:${kind}:delete`,
  };
}

export interface RecordEdit<T> {
  /** The rights that it needs, where they aren't just the right to update. */
  policies?: readonly PolicyName[];
  change(current: T): Partial<T>;
  /** The keys of an object field that the request itself sent, including a secret that it sent again unchanged. */
  sent?(current: T, field: keyof T & string): JsonObject;
}

export interface RecordUseCases<T> {
  /** Capitalised, to start a sentence. */
  noun: string;
  table: TableKey;
  policies: RecordRules<TableKey>['policies'];
  /** Whether its rights depend on who owns it. */
  ownerAware: boolean;
  /** Finds it by UUID or name, and checks `policy`, by default the right to see it. */
  open(source: Readers, caller: Caller, identity: string, policy?: PolicyName): Promise<T>;
  /** The same, outside a transaction. */
  get(app: App, caller: Caller, identity: string, policy?: PolicyName): Promise<T>;
  /** Checks the right to list, and says which records the caller may see. */
  visibleTo(caller: Caller): Where<T>;
  create(app: App, caller: Caller, given: Partial<T>): Promise<T>;
  update(app: App, caller: Caller, identity: string, edit: RecordEdit<T>): Promise<T>;
  /** The same two, inside a transaction that does more. */
  createIn(work: Work, given: Partial<T>): Promise<T>;
  updateIn(work: Work, identity: string, edit: RecordEdit<T>): Promise<T>;
  /** `check` sees the locked record, and may refuse. */
  delete(app: App, caller: Caller, identity: string, check?: (record: T) => void): Promise<T>;
}

export function defineRecords<K extends TableKey>(rules: RecordRules<K>): RecordUseCases<RecordOf<K>> {
  type T = RecordOf<K>;
  type Row = T & Stored & PolicyTarget & { node_uuid?: string | null };
  const { table, policies, tenancy } = rules;
  const { columns, noun: plainNoun } = tables[table];
  const noun = plainNoun.charAt(0).toUpperCase() + plainNoun.slice(1);
  const reader = (source: Readers): Reader<Row> => source[table] as unknown as Reader<Row>;
  const writer = (tx: Transaction): Writer<Row> => tx[table] as unknown as Writer<Row>;

  function find(source: Readers, identity: string): Promise<Row | undefined> | undefined {
    const uuid = normalizeUuid(identity);
    if (uuid) return reader(source).get(uuid);
    return 'name' in columns ? reader(source).find({ name: identity } as object) : undefined;
  }

  function admit(caller: Caller, identity: string, needs: readonly PolicyName[], row?: Row, node?: Node): Row {
    const rights = tenancy?.rightsOf === 'its node' ? node : row;
    if (tenancy && !(rights && allowed(caller, policies.get, rights))) throw notFound(noun, identity);
    for (const policy of needs) authorize(caller, policy, rights);
    if (!row) throw notFound(noun, identity);
    return row;
  }

  async function lock({ tx, caller }: Work, identity: string, needs: readonly PolicyName[]): Promise<[Row, NodeOf<T>]> {
    const direct = 'node_uuid' in columns ? null : normalizeUuid(identity);
    const seen = direct ? undefined : await find(tx, identity);
    const node = seen?.node_uuid ? await tx.nodes.lock(seen.node_uuid) : undefined;
    const uuid = direct ?? seen?.uuid;
    const row = admit(caller, identity, needs, uuid ? await writer(tx).lock(uuid) : undefined, node);
    if (seen && seen.node_uuid !== row.node_uuid) throw danglingReference();
    return [row, node as NodeOf<T>];
  }

  async function open(source: Readers, caller: Caller, identity: string, policy = policies.get): Promise<Row> {
    const row = await find(source, identity);
    const onNode = tenancy?.rightsOf === 'its node' && row?.node_uuid;
    return admit(caller, identity, [policy], row, onNode ? await source.nodes.get(onNode) : undefined);
  }

  async function createIn(work: Work, given: Partial<T>): Promise<T> {
    if (!tenancy) authorize(work.caller, policies.create);
    return rules.create?.(work, given) ?? writer(work.tx).insert(given as Partial<Row>);
  }

  async function updateIn(work: Work, identity: string, edit: RecordEdit<T>): Promise<T> {
    const [before, node] = await lock(work, identity, edit.policies ?? [policies.update]);
    const wanted = differences<T>(before, withSecretsKept<T>(before, edit.change(before)));
    if (Object.keys(wanted).length === 0) return before;
    const change = rules.checkUpdate ? await rules.checkUpdate(work, before, wanted, node, edit) : wanted;
    const after = await writer(work.tx).update(before.uuid, change as Partial<Row>);
    await rules.afterUpdate?.(work, before, after);
    return after;
  }

  return {
    noun,
    table,
    policies,
    ownerAware: tenancy !== undefined,
    open,
    get: (app, caller, identity, policy) => open(app.store, caller, identity, policy),
    visibleTo(caller) {
      const { project } = caller;
      const limited = tenancy && project !== null && !allowed(caller, policies.list);
      authorize(caller, limited ? tenancy.list : policies.list);
      // Listing shows no more than reading would, and some roles may read as an owner but not as a lessee.
      const may = (rights: PolicyTarget): boolean => allowed(caller, policies.get, rights);
      const ways = limited && [{ owner: project }, { lessee: project }, { public: true }].filter(may);
      return ways ? tenancy.within(ways) : ({} as Where<T>);
    },
    createIn,
    updateIn,
    create: (app, caller, given) => app.store.transaction((tx) => createIn({ app, caller, tx }, given)),
    update: (app, caller, identity, edit) =>
      app.store.transaction((tx) => updateIn({ app, caller, tx }, identity, edit)),
    delete: (app, caller, identity, check) =>
      app.store.transaction(async (tx) => {
        const work = { app, caller, tx };
        const [record, node] = await lock(work, identity, [rules.deletePolicy?.(app, caller) ?? policies.delete]);
        check?.(record);
        await rules.beforeDelete?.(work, record, node);
        await writer(tx).delete(record.uuid);
        return record;
      }),
  };
}

/** A mask that a patch, a file or an action sends back means "keep the stored value". */
function withSecretsKept<T>(record: T, change: Partial<T>): Partial<T> {
  const entries = Object.entries(change).map(([field, sent]) => {
    const stored = record[field as keyof T] as Json;
    const value = unmask(sent as Json, stored);
    const path = maskedUrlAt(value, stored, field);
    if (path) throw invalid(`${clip(path, 200)} has a URL with ****** in place of its secret. Send the whole URL.`);
    return [field, value];
  });
  return Object.fromEntries(entries) as Partial<T>;
}

function differences<T>(record: T, change: Partial<T>): Partial<T> {
  const entries = Object.entries(change).filter(
    ([key, value]) => value !== undefined && !isDeepStrictEqual(record[key as keyof T], value),
  );
  return Object.fromEntries(entries) as Partial<T>;
}

/** If a field names a missing record, the request is invalid (400); it is not the URL that is missing (404). */
export async function referenced<T>(field: string, lookup: Promise<T>): Promise<T> {
  try {
    return await lookup;
  } catch (error) {
    throw error instanceof Refusal && error.kind === 'not-found' ? invalid(`${error.message} Check ${field}.`) : error;
  }
}
