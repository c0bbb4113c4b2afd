// Tasks and firmware updates.
import { omit } from '../../../base/json.ts';
import { hangUp, problem } from '../exchange.ts';
import { link } from '../schema.ts';
import { notSignedIn } from '../sessions.ts';
import { paths } from '../state.ts';
import { type Quirk, refusing, showing } from './quirk.ts';

const isTask = (path: string): boolean => path.startsWith(`${paths.tasks}/`);
const missing = problem(404, 'ResourceMissingAtURI', 'There is no such task.');
const unavailable = problem(503, 'ServiceTemporarilyUnavailable', 'The BMC is starting.');
const jobService = `${paths.root}/JobService`;
const jobs = `${jobService}/Jobs`;

const offering =
  (...lacking: string[]): Quirk =>
  (pass) =>
    showing(pass, paths.updateService, (body) => omit(body, lacking));

export const updateQuirks = {
  // After its own update, or a reset, the BMC is down, briefly up, then down again. An undefined entry lets a request through.
  'bmc-restarts': (pass, state) => {
    const life = (): string => `${state.firmware.bmc} ${state.restarts}`;
    let last = life();
    const outage: (typeof hangUp | undefined)[] = [];
    return async (request) => {
      if (last !== life()) {
        last = life();
        state.tasks.length = 0;
        outage.push(hangUp, unavailable, notSignedIn, notSignedIn, ...Array<undefined>(8), missing, missing, hangUp);
      }
      return outage.shift() ?? pass(request);
    };
  },
  // A task that has ended is gone, and only the job queue knows of it.
  'tasks-vanish': (pass, state) => {
    const shown = showing(pass, paths.root, (root) => ({ ...root, JobService: link(jobService) }));
    return async (request) => {
      const { path } = request;
      const Members = state.tasks.map((task) => link(task.path.replace(paths.tasks, jobs)));
      if (path === jobService || path === jobs) return { status: 200, body: { Jobs: link(jobs), Members } };
      if (path.startsWith(jobs)) {
        const { body, ...reply } = await pass({ ...request, path: path.replace(jobs, paths.tasks) });
        return { ...reply, body: body && { ...omit(body, ['TaskState']), JobState: body.TaskState } };
      }
      const task = state.tasks.find((each) => each.path === path);
      return task && ['Completed', 'Exception'].includes(task.state) ? missing : shown(request);
    };
  },
  // The first read of a task finds nothing, and the second finds it `New`.
  'tasks-start-late': (pass) => {
    const reads = new Map<string, number>();
    return async (request) => {
      if (!isTask(request.path)) return pass(request);
      const count = (reads.get(request.path) ?? 0) + 1;
      reads.set(request.path, count);
      return count === 1 ? missing : count === 2 ? { status: 200, body: { TaskState: 'New' } } : pass(request);
    };
  },
  'tasks-complete-with-errors': (pass) => async (request) => {
    const reply = await pass(request);
    if (!isTask(request.path) || reply.body?.TaskState !== 'Exception') return reply;
    const Messages = [{ Message: 'The job completed with errors.' }];
    return { ...reply, body: { ...reply.body, TaskState: 'Completed', Messages } };
  },
  'form-push-only': offering('Actions', 'HttpPushUri'),
  'plain-push-only': offering('Actions', 'MultipartHttpPushUri'),
  'update-waits-at-starting': (pass) => async (request) => {
    const reply = await pass(request);
    return reply.body?.TaskState === 'Pending' ? { ...reply, body: { ...reply.body, TaskState: 'Starting' } } : reply;
  },
  // Each task is complete at once, and names the job that does the work.
  'tasks-become-jobs': (pass) => async (request) => {
    const { path } = request;
    if (path.startsWith(`${paths.root}/Work/`))
      return pass({ ...request, path: path.replace(`${paths.root}/Work`, paths.tasks) });
    if (!isTask(path)) return pass(request);
    const MessageArgs = [path.replace(paths.tasks, `${paths.root}/Work`)];
    const Messages = [{ MessageId: 'Update.1.0.OperationTransitionedToJob', MessageArgs }];
    return { status: 200, body: { TaskState: 'Completed', Messages } };
  },
  'lists-update-targets': (pass) => {
    const info = `${paths.updateService}/SimpleUpdateActionInfo`;
    const AllowableValues = [paths.manager, `${paths.updateService}/FirmwareInventory/BIOS`];
    const action = { target: paths.simpleUpdate, '@Redfish.ActionInfo': info };
    const shown = showing(pass, paths.updateService, (body) => ({
      ...body,
      Actions: { '#UpdateService.SimpleUpdate': action },
    }));
    return refusing(shown, ({ path, body }) => {
      if (path === info) return { status: 200, body: { Parameters: [{ Name: 'Targets', AllowableValues }] } };
      const isListed = AllowableValues.some((each) => JSON.stringify(body?.Targets) === JSON.stringify([each]));
      return path === paths.simpleUpdate && !isListed && problem(400, 'GeneralError', 'A value is not in the list.');
    });
  },
  'update-without-task': (pass, { tasks }) => {
    const names = { Running: 'Updating', Pending: 'Complete', Completed: 'Complete', Exception: 'Error' };
    const shown = showing(pass, paths.updateService, (body) => {
      const task = tasks.at(-1);
      return {
        ...body,
        Oem: { Hpe: { State: task ? names[task.state] : 'Idle', Result: { MessageId: task?.message } } },
      };
    });
    return async (request) => {
      const reply = await shown(request);
      return request.path.startsWith(paths.updateService) && reply.status === 202 ? { status: 200 } : reply;
    };
  },
} satisfies Record<string, Quirk>;
