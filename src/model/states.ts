// The state table: which verb is allowed where, which phases it runs, and what each phase is called.

export const phases = {
  verify: { running: 'verifying', failed: 'enroll' },
  inspect: { running: 'inspecting', waiting: 'inspect wait', failed: 'inspect failed' },
  clean: { running: 'cleaning', waiting: 'clean wait', held: 'clean hold', failed: 'clean failed' },
  deploy: { running: 'deploying', waiting: 'wait call-back', held: 'deploy hold', failed: 'deploy failed' },
  teardown: { running: 'deleting', failed: 'error' },
  service: { running: 'servicing', waiting: 'service wait', held: 'service hold', failed: 'service failed' },
  rescue: { running: 'rescuing', waiting: 'rescue wait', failed: 'rescue failed' },
  unrescue: { running: 'unrescuing', failed: 'unrescue failed' },
  adopt: { running: 'adopting', failed: 'adopt failed' },
} as const;

export type Phase = keyof typeof phases;
type StatesOf<T> = T extends unknown ? T[keyof T] : never;
export type ProvisionState = StatesOf<(typeof phases)[Phase]> | 'manageable' | 'available' | 'active' | 'rescue';

export type PhaseActivity = 'running' | 'waiting' | 'held' | 'failed';
type PhaseStates = Partial<Record<PhaseActivity, ProvisionState>> & { running: ProvisionState };

export function stateOf(phase: Phase, activity: PhaseActivity): ProvisionState {
  const states: PhaseStates = phases[phase];
  return states[activity] ?? states.running;
}

const statesWhile = (activity: PhaseActivity): ProvisionState[] =>
  Object.values<PhaseStates>(phases).flatMap((states) => states[activity] ?? []);

export const runningStates: readonly ProvisionState[] = statesWhile('running');
export const waitingStates: readonly ProvisionState[] = statesWhile('waiting');
export const heldStates: readonly ProvisionState[] = statesWhile('held');

export const busyStates: readonly ProvisionState[] = [...runningStates, ...waitingStates, ...heldStates];

export const isWorking = ({ provision_state: state }: { provision_state: ProvisionState }): boolean =>
  runningStates.includes(state) || waitingStates.includes(state);

export const provisionStates: readonly ProvisionState[] = [
  'manageable',
  'available',
  'active',
  'rescue',
  ...busyStates,
  ...statesWhile('failed'),
];

/** States in which the disks hold, or may hold, a tenant's data. */
export const tenantStates: readonly ProvisionState[] = [
  'active',
  'rescue',
  ...(['deploy', 'teardown', 'service', 'rescue', 'unrescue', 'adopt'] as const).flatMap((phase) =>
    Object.values(phases[phase]),
  ),
];

export type Verb =
  | 'manage'
  | 'inspect'
  | 'provide'
  | 'clean'
  | 'deploy'
  | 'rebuild'
  | 'undeploy'
  | 'service'
  | 'rescue'
  | 'unrescue'
  | 'adopt'
  | 'abort'
  | 'unhold';

export interface Transition {
  verb: Verb;
  from: readonly ProvisionState[];
  /** Empty when the node only changes its state. */
  run: readonly Phase[];
  to: ProvisionState;
}

export const transitions: readonly Transition[] = [
  { verb: 'manage', from: ['enroll'], run: ['verify'], to: 'manageable' },
  { verb: 'manage', from: ['available', 'clean failed', 'inspect failed', 'adopt failed'], run: [], to: 'manageable' },
  { verb: 'inspect', from: ['manageable', 'inspect failed'], run: ['inspect'], to: 'manageable' },
  { verb: 'provide', from: ['manageable'], run: ['clean'], to: 'available' },
  { verb: 'clean', from: ['manageable'], run: ['clean'], to: 'manageable' },
  { verb: 'deploy', from: ['available', 'deploy failed'], run: ['deploy'], to: 'active' },
  { verb: 'rebuild', from: ['active', 'deploy failed', 'error'], run: ['deploy'], to: 'active' },
  {
    verb: 'undeploy',
    from: [
      'active',
      'error',
      'deploying',
      'wait call-back',
      'deploy hold',
      'deploy failed',
      'rescue',
      'rescue wait',
      'rescue failed',
      'unrescue failed',
      'service wait',
      'service failed',
    ],
    run: ['teardown', 'clean'],
    to: 'available',
  },
  { verb: 'service', from: ['active', 'service hold', 'service failed'], run: ['service'], to: 'active' },
  { verb: 'abort', from: ['service failed'], run: ['service'], to: 'active' },
  {
    verb: 'rescue',
    from: ['active', 'rescue', 'rescue failed', 'unrescue failed', 'service failed'],
    run: ['rescue'],
    to: 'rescue',
  },
  { verb: 'unrescue', from: ['rescue', 'rescue failed', 'unrescue failed'], run: ['unrescue'], to: 'active' },
  { verb: 'adopt', from: ['manageable', 'adopt failed'], run: ['adopt'], to: 'active' },
];

export function findTransition(state: ProvisionState, verb: Verb): Transition | undefined {
  return transitions.find((each) => each.verb === verb && each.from.includes(state));
}

/** `abort` and `unhold` start no operation: they steer the one that is under way. */
export function steers(state: ProvisionState, verb: Verb): boolean {
  if (verb === 'unhold') return heldStates.includes(state);
  return verb === 'abort' && busyStates.includes(state);
}

export function verbsAllowedIn(state: ProvisionState): Verb[] {
  const starting = transitions.filter((each) => each.from.includes(state)).map((each) => each.verb);
  return [...starting, ...(['abort', 'unhold'] as const).filter((verb) => steers(state, verb))];
}
