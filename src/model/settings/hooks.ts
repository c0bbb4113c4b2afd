import { checkedList, integer, type Setting, text } from './kinds.ts';

type HookTable<S extends string> = Record<`${S}.${'command' | 'url' | 'token' | 'ca_file'}`, Setting<string | null>> &
  Record<`${S}.${'timeout' | 'max_requests'}`, Setting<number>>;

const hook = <S extends string>(section: S): HookTable<S> =>
  ({
    [`${section}.command`]: text(null, 'The path of a program, which gets JSON on its standard input.'),
    [`${section}.url`]: text(null, 'In place of a program: where that JSON is posted.'),
    [`${section}.token`]: text(null, 'Sent to that URL as a bearer token.'),
    [`${section}.ca_file`]: text(null, "The authorities to trust for that URL, in place of the system's."),
    [`${section}.timeout`]: integer(60, 'Seconds that one call may take.', 1),
    [`${section}.max_requests`]: integer(8, 'How many calls a conductor makes at once.', 1),
  }) as HookTable<S>;

export const hookSettings = {
  ...hook('switch'),
  ...hook('driver_hook'),
  ...hook('step_hook'),
  'step_hook.steps': checkedList(
    'The steps that the hook has. Each is requested as vendor.hook_NAME.',
    (name) => /^\w{1,64}$/.test(name),
    'names of letters, digits and _',
  ),
  'step_hook.step_timeout': integer(1800, 'Seconds for which a step that was started may stay unfinished.', 1),
};
