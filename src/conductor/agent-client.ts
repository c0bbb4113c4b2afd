import { withDeadline } from '../base/clock.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { TransientError } from '../base/retry.ts';
import { clip, codeOf, messageOf } from '../base/text.ts';
import type { Agent } from '../interfaces/agent.ts';
import type { AgentBoot } from '../model/operation.ts';
import { LeaseLost } from '../store/errors.ts';
import type { CommandRequest, CommandResult } from '../wire/protocol.ts';

const largestAnswer = 32 * 1024 * 1024;
const quickSeconds = 30;
// A flush can take long on a slow disk.
const waitingSeconds = 300;

async function exchange(
  url: URL,
  command: CommandRequest | null,
  signal: AbortSignal,
): Promise<{ status: number; text: string }> {
  const { request } = await import('undici');
  const post = command && {
    method: 'POST' as const,
    body: JSON.stringify(command),
    headers: { 'content-type': 'application/json' },
  };
  // `reset` closes the connection: one kept alive would be dead after the machine's next boot.
  const answer = await request(url, { ...post, signal, reset: true, headersTimeout: 0 });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of answer.body as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > largestAnswer) throw new Error('its answer is larger than 32 MiB');
    chunks.push(chunk);
  }
  return { status: answer.statusCode, text: Buffer.concat(chunks).toString() };
}

function parsed(text: string): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function agentClient(boot: AgentBoot, epoch: number): Agent {
  const address = boot.callback_url?.replace(/\/+$/, '');

  async function send(command: CommandRequest | null, wait: boolean, signal: AbortSignal): Promise<JsonObject> {
    const url = new URL(`${address}/v1/commands/`);
    url.search = new URLSearchParams({ ...(command && { wait: String(wait) }), agent_token: boot.token }).toString();
    const seconds = wait ? waitingSeconds : quickSeconds;
    const late = (): Error => new Error(`no answer within ${seconds} s`);
    const { status, text } = await withDeadline(seconds * 1000, signal, late, (bounded) =>
      exchange(url, command, bounded),
    ).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new TransientError(`The agent at ${address} can't be reached: ${codeOf(error) ?? messageOf(error)}.`);
    });
    const body = parsed(text);
    if (status === 200 && body) return body;
    if (body?.type === 'StaleEpoch') throw new LeaseLost(boot.node_uuid);
    const said = [body?.message, body?.details].filter((part) => typeof part === 'string').join(' ');
    const message =
      `The agent answered ${command?.name ?? 'a query'} with status ${status}. ${clip(said, 1000)}`.trim();
    throw status === 409 || status > 501 ? new TransientError(message) : new Error(message);
  }

  const post = async (command: CommandRequest, wait: boolean, signal: AbortSignal): Promise<CommandResult> =>
    (await send({ ...command, epoch }, wait, signal)) as unknown as CommandResult;

  return {
    async call(name, params, signal) {
      const command = await post({ name, params }, true, signal);
      if (command.command_status === 'SUCCEEDED') return command.command_result;
      throw new Error(
        `The agent's command ${name} failed: ${command.command_error?.message ?? command.command_status}`,
      );
    },
    async find(key, signal) {
      const { commands } = await send(null, false, signal);
      const found = Array.isArray(commands)
        ? commands.findLast((command) => isObject(command) && command.key === key)
        : undefined;
      return found as CommandResult | undefined;
    },
    start: (key, name, params, signal) => post({ name, params, key }, false, signal),
  };
}
