// Writes that are done late, or never.
import { type BmcRequest, noContent } from '../exchange.ts';
import { paths } from '../state.ts';
import { beginTask, completeTask } from '../tasks.ts';
import { type Quirk, refusing } from './quirk.ts';

const isAction = ({ path }: BmcRequest): boolean =>
  [paths.reset, paths.insertMedia, paths.ejectMedia].some((each) => each === path);

/** The action is carried out, or fails with `failure`, at the second read of its task. */
function asTasks(failure?: string): Quirk {
  return (pass, state) => {
    const waiting = new Map<string, () => Promise<void>>();
    return async (request) => {
      await waiting.get(request.path)?.();
      if (!isAction(request)) return pass(request);
      const { task, accepted } = beginTask(state);
      let reads = 0;
      waiting.set(task.path, async () => {
        if (++reads < 2) return;
        waiting.delete(task.path);
        const reply = failure === undefined ? await pass(request) : undefined;
        if (reply && reply.status < 300) completeTask(task);
        else Object.assign(task, { state: 'Exception', message: failure ?? JSON.stringify(reply?.body) });
      });
      return accepted;
    };
  };
}

export const actionQuirks = {
  'actions-as-tasks': asTasks(),
  'action-tasks-fail': asTasks('The backplane does not answer.'),
  // Each request to the system or its CD is dropped once, and answered with success.
  'drops-first-write': (pass) => {
    const seen = new Set<string>();
    return refusing(pass, (request) => {
      const counts = isAction(request) || (request.method === 'PATCH' && request.path.startsWith(paths.system));
      const key = `${request.path} ${JSON.stringify(request.body?.ResetType)}`;
      return counts && !seen.has(key) && Boolean(seen.add(key)) && noContent;
    });
  },
  'ignores-power': (pass) => refusing(pass, ({ path }) => path === paths.reset && noContent),
  'ignores-secure-boot': (pass) =>
    refusing(pass, ({ method, path }) => method === 'PATCH' && path === paths.secureBoot && noContent),
  'ignores-updates': (pass) =>
    refusing(pass, ({ method, path }) => method === 'POST' && path.startsWith(paths.updateService) && noContent),
} satisfies Record<string, Quirk>;
