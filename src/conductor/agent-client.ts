import { spareTime } from '../base/background.ts';
import { withDeadline } from '../base/clock.ts';
import { isObject, type JsonObject, objectsIn } from '../base/json.ts';
import { TransientError } from '../base/retry.ts';
import { clip, codeOf, messageOf } from '../base/text.ts';
import { type Agent, CommandFailed } from '../interfaces/agent.ts';
import { type AgentBoot, isStockAgent } from '../model/operation.ts';
import type { Settings } from '../model/settings/index.ts';
import { LeaseLost } from '../store/sql/errors.ts';
import type { CommandRequest, CommandResult } from '../wire/protocol.ts';
import { sendToAgent, UntrustedAgent } from './agent-transport.ts';

const quickSeconds = 30;
// A flush can take long on a slow disk.
const waitingSeconds = 300;

export function agentClient(boot: AgentBoot, epoch: number, settings: Settings): Agent {
  const trust = {
    pinned: boot.agent_certificate,
    authorities: settings['agent.verify_ca'],
    keepsConnections: !isStockAgent(boot),
  };
  const address = boot.callback_url?.replace(/\/+$/, '');

  async function send(command: CommandRequest | null, wait: boolean, signal: AbortSignal): Promise<JsonObject> {
    const url = new URL(`${address}/v1/commands/`);
    if (url.protocol === 'http:' && settings['agent.require_tls']) {
      throw new Error(
        `The agent at ${address} speaks plain HTTP, and agent.require_tls is set. If it is Wrought's, run \`wrought ramdisk build\` again.`,
      );
    }
    url.search = new URLSearchParams({ ...(command && { wait: String(wait) }), agent_token: boot.token }).toString();
    const seconds = wait ? waitingSeconds : quickSeconds;
    const late = (): Error => new Error(`no answer within ${seconds} s`);
    const { status, json } = await withDeadline(seconds * 1000, signal, late, (bounded) =>
      sendToAgent(url, command, trust, bounded),
    ).catch((error: unknown) => {
      signal.throwIfAborted();
      if (error instanceof UntrustedAgent) throw new Error(`The agent at ${address} is not trusted: ${error.message}.`);
      throw new TransientError(`The agent at ${address} can't be reached: ${codeOf(error) ?? messageOf(error)}.`);
    });
    await spareTime();
    const body = isObject(json) ? json : undefined;
    if (status === 200 && body) return body;
    if (body?.type === 'StaleEpoch') throw new LeaseLost(boot.node_uuid);
    const said = [...new Set([body?.message, body?.details, body?.faultstring])]
      .filter((part) => typeof part === 'string')
      .join(' ');
    const message =
      `The agent answered ${command?.name ?? 'a query'} with status ${status}. ${clip(said, 1000)}`.trim();
    throw status === 409 || status > 501 ? new TransientError(message) : new Error(message);
  }

  const post = async (command: CommandRequest, wait: boolean, signal: AbortSignal): Promise<CommandResult> =>
    (await send({ ...command, epoch }, wait, signal)) as unknown as CommandResult;

  async function list(signal: AbortSignal): Promise<CommandResult[]> {
    const { commands } = await send(null, false, signal);
    return objectsIn(commands) as unknown as CommandResult[];
  }

  return {
    async call(name, params, signal) {
      const command = await post({ name, params }, true, signal);
      if (command.command_status === 'SUCCEEDED') return command.command_result;
      const { message = command.command_status, details } = command.command_error ?? {};
      throw new CommandFailed(
        `The agent's command ${name} failed: ${message}${details && details !== message ? ` ${details}` : ''}`,
        command.command_result,
      );
    },
    list,
    find: async (key, signal) => (await list(signal)).findLast((command) => command.key === key),
    start: (key, name, params, signal) => post({ name, params, key }, false, signal),
  };
}
