// What a BMC tells of its machine's self-test.
import { objectIn, omit } from '../../../base/json.ts';
import { workIn } from '../../kit/real-time.ts';
import { paths } from '../state.ts';
import { type Quirk, showing } from './quirk.ts';

export const progressQuirks = {
  'no-boot-progress': (pass) => showing(pass, paths.system, (body) => omit(body, ['BootProgress'])),
  // It never changes after the first boot.
  'stale-boot-progress': (pass) =>
    showing(pass, paths.system, (body) => ({ ...body, BootProgress: { LastState: 'OSRunning' } })),
  // As on an iLO: only HPE's own property follows the self-test.
  'progress-in-post-state': (pass, { machine }) =>
    showing(pass, paths.system, (body) => {
      const whileOn = workIn(machine.phase?.() ?? 'loading') ? 'InPost' : 'FinishedPost';
      const [LastState, PostState] = machine.isOn() ? ['OSRunning', whileOn] : ['None', 'PowerOff'];
      const Hpe = { ...objectIn(objectIn(body.Oem).Hpe), PostState };
      return { ...body, BootProgress: { LastState }, Oem: { ...objectIn(body.Oem), Hpe } };
    }),
} satisfies Record<string, Quirk>;
