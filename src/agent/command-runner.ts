// Runs commands. A key starts at most one command, one background command runs at a time, and a conductor whose
// lease has passed to another is refused.
import { randomUUID } from 'node:crypto';
import { clip, messageOf } from '../base/text.ts';
import { textParam } from '../wire/params.ts';
import type { CommandRequest, CommandResult } from '../wire/protocol.ts';
import { AgentRefusal } from '../wire/refusal.ts';
import type { BootState, Command } from './kit/context.ts';

export interface CommandRunner {
  execute(request: CommandRequest, caller: string, wait: boolean): Promise<CommandResult>;
  /** The commands that ran in the background or had a key, oldest first. */
  list(): CommandResult[];
  busy(): boolean;
  /** Resolves once no command runs. */
  settled(): Promise<void>;
}

interface Execution {
  result: CommandResult;
  background: boolean;
  controller: AbortController;
  ended: Promise<void>;
}

function failureOf(error: unknown): NonNullable<CommandResult['command_error']> {
  const message = clip(messageOf(error), 4000);
  const { type, status } = error instanceof AgentRefusal ? error : { type: 'CommandExecutionError', status: 500 };
  return { type, code: status, message, details: message };
}

export function createCommandRunner(
  boot: BootState,
  commands: Readonly<Record<string, Command>>,
  onBackgroundEnd: () => void,
): CommandRunner {
  const remembered: Execution[] = [];
  const running = new Set<Execution>();
  let highestEpoch = Number.NEGATIVE_INFINITY;
  const withKey = (key: string): Execution | undefined => remembered.find(({ result }) => result.key === key);
  const inBackground = (): Execution | undefined => [...running].find(({ background }) => background);

  const cancel: Command = {
    background: false,
    async run(params) {
      const target = params.key == null ? inBackground() : withKey(textParam(params, 'key'));
      if (!target?.background || !running.has(target)) return { cancelled: false };
      target.controller.abort(new AgentRefusal(409, 'CommandCancelled', 'The command was cancelled.'));
      await target.ended;
      return { cancelled: true };
    },
  };
  const known = new Map([...Object.entries(commands), ['command.cancel', cancel]]);
  boot.signal.addEventListener('abort', () => {
    for (const { controller } of running) controller.abort(boot.signal.reason);
  });

  function start(command: Command, { name, params, key }: CommandRequest, caller: string): Execution {
    const result: CommandResult = {
      id: randomUUID(),
      command_name: name.slice(name.indexOf('.') + 1),
      command_status: 'RUNNING',
      command_error: null,
      command_result: null,
      key,
    };
    const controller = new AbortController();
    const { signal } = controller;
    async function run(): Promise<void> {
      boot.log[command.background ? 'info' : 'debug']({ command: name, key }, 'Command started');
      try {
        const value = await command.run(params, {
          boot,
          host: boot.host,
          signal,
          caller,
          progress: (message, fraction) => (result.progress = { message, fraction }),
          keep: (partial) => (result.command_result = partial),
        });
        result.command_result = value ?? result.command_result;
        result.command_status = 'SUCCEEDED';
      } catch (error) {
        result.command_error = failureOf(signal.aborted ? signal.reason : error);
        result.command_status = 'FAILED';
        if (!boot.signal.aborted)
          boot.log.warn({ command: name, error: result.command_error.message }, 'Command failed');
      }
      result.progress = undefined;
    }
    const ended = run().then(() => {
      running.delete(execution);
      if (command.background) onBackgroundEnd();
    });
    const execution = { result, background: command.background, controller, ended };
    running.add(execution);
    if (command.background || key !== undefined) remembered.push(execution);
    return execution;
  }

  function admit({ name, epoch }: CommandRequest): Command {
    boot.signal.throwIfAborted();
    if (epoch !== undefined && epoch < highestEpoch)
      throw new AgentRefusal(
        409,
        'StaleEpoch',
        `Epoch ${epoch} is over: a conductor with epoch ${highestEpoch} took over.`,
      );
    highestEpoch = epoch ?? highestEpoch;
    const command = known.get(name);
    if (!command) throw new AgentRefusal(404, 'InvalidCommandError', `Unknown command: ${clip(name, 100)}.`);
    return command;
  }

  return {
    async execute(request, caller, wait) {
      const command = admit(request);
      let execution = request.key === undefined ? undefined : withKey(request.key);
      if (!execution) {
        const other = command.background ? inBackground() : undefined;
        if (other) throw new AgentRefusal(409, 'AgentIsBusy', `The agent is busy with ${other.result.command_name}.`);
        execution = start(command, request, caller);
      }
      if (wait || !execution.background) await execution.ended;
      return execution.result;
    },
    list: () => remembered.map(({ result }) => result),
    busy: () => inBackground() !== undefined,
    async settled() {
      await Promise.all([...running].map(({ ended }) => ended));
    },
  };
}
