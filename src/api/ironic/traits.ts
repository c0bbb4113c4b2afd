// The traits of a node or a runbook.
import { invalid, Refusal } from '../../model/errors.ts';
import type { PolicyName } from '../../model/policy.ts';
import type { RecordUseCases } from '../../services/records.ts';
import { listOf, readValue, record, required, uuidOrName } from '../kit/kinds.ts';
import { mostTraits, trait } from './names.ts';
import { type Availability, type IronicCall, type IronicRoute, ironicRoute, setLocation } from './route.ts';

export interface TraitsSpec<T> {
  collection: string;
  param: string;
  records: RecordUseCases<T>;
  since: number;
  policies: Record<'list' | 'set' | 'delete', PolicyName>;
  before?: Partial<Record<'list' | 'set', Availability['before']>>;
  /** Whether removing a trait that it lacks is an error. */
  strict: boolean;
}

export function traitRoutes<T extends { traits: string[] }>(spec: TraitsSpec<T>): IronicRoute[] {
  const { collection, param, records, since, policies, before = {} } = spec;
  const path = `/v1/${collection}/:${param}/traits`;
  const paramOf = (call: IronicCall, name: string): string => (call.params as Record<string, string>)[name] ?? '';
  const identity = (call: IronicCall): string => readValue(uuidOrName, paramOf(call, param), param);

  async function edit(call: IronicCall, policy: PolicyName, next: (traits: string[]) => string[]): Promise<void> {
    await records.update(call.app, call.caller, identity(call), {
      policies: [policy],
      change(current) {
        const traits = [...new Set(next(current.traits))].sort();
        if (traits.length > mostTraits) throw invalid(`A ${param} can have at most ${mostTraits} traits.`);
        return { traits } as Partial<T>;
      },
    });
  }

  const common = { since, ownerAware: true };
  const set = { ...common, method: 'PUT', policy: policies.set, before: before.set, status: 204 } as const;
  const remove = { ...common, method: 'DELETE', policy: policies.delete, status: 204 } as const;
  return [
    ironicRoute({
      ...common,
      method: 'GET',
      path,
      summary: `List a ${param}'s traits`,
      policy: policies.list,
      before: before.list,
      handle: async (call) => ({
        traits: (await records.get(call.app, call.caller, identity(call), policies.list)).traits,
      }),
    }),
    ironicRoute({
      ...set,
      path,
      summary: `Replace a ${param}'s traits`,
      body: record({ traits: required(listOf(trait)) }),
      handle: (call) => edit(call, policies.set, () => call.body.traits),
    }),
    ironicRoute({
      ...set,
      path: `${path}/:trait`,
      summary: `Add a trait to a ${param}`,
      body: record({}),
      async handle(call) {
        const added = readValue(trait, paramOf(call, 'trait'), 'trait');
        await edit(call, policies.set, (traits) => [...traits, added]);
        setLocation(call, `${collection}/${identity(call)}/traits/${added}`);
      },
    }),
    ironicRoute({
      ...remove,
      path,
      summary: `Remove all of a ${param}'s traits`,
      handle: (call) => edit(call, policies.delete, () => []),
    }),
    ironicRoute({
      ...remove,
      path: `${path}/:trait`,
      summary: `Remove a trait from a ${param}`,
      handle: (call) =>
        edit(call, policies.delete, (traits) => {
          const removed = paramOf(call, 'trait');
          if (spec.strict && !traits.includes(removed)) {
            throw new Refusal('not-found', `${records.noun} ${identity(call)} doesn't have a trait '${removed}'.`);
          }
          return traits.filter((each) => each !== removed);
        }),
    }),
  ];
}
