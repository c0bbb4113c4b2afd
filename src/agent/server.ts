// The agent's own HTTP API. Everything but the status page needs this boot's token.
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { collect } from '../base/collect.ts';
import { isObject, parseJson } from '../base/json.ts';
import { sameSecret } from '../base/secret.ts';
import { formatBytes, messageOf } from '../base/text.ts';
import { countParam, objectParam, textParam } from '../wire/params.ts';
import type { CommandRequest } from '../wire/protocol.ts';
import { AgentRefusal } from '../wire/refusal.ts';
import type { CommandRunner } from './command-runner.ts';
import { agentVersion } from './kit/version.ts';

/** Room for a config drive of 64 MiB in base64. */
const largestBody = 96 * 2 ** 20;

async function readCommand(request: IncomingMessage): Promise<CommandRequest> {
  const tooLarge = new AgentRefusal(
    413,
    'InvalidContentError',
    `A command may have at most ${formatBytes(largestBody)}.`,
  );
  if (Number(request.headers['content-length']) > largestBody) throw tooLarge;
  const body = parseJson(String(await collect(request, largestBody, () => tooLarge)));
  if (!isObject(body)) throw new AgentRefusal(400, 'InvalidContentError', 'The body must be a JSON object.');
  return {
    name: textParam(body, 'name'),
    params: objectParam(body, 'params', {}),
    key: body.key == null ? undefined : textParam(body, 'key'),
    epoch: body.epoch == null ? undefined : countParam(body, 'epoch'),
  };
}

export function createAgentServer(
  runner: CommandRunner,
  token: () => string | undefined,
  tls?: { key: string; cert: string },
): Server {
  const startedAt = Date.now() / 1000;

  async function answer(request: IncomingMessage): Promise<unknown> {
    const { pathname, searchParams } = new URL(request.url ?? '/', 'http://agent');
    const route = `${request.method} ${pathname.replace(/\/$/, '')}`;
    if (route === 'GET /v1/status') return { started_at: startedAt, version: agentVersion };

    const expected = token();
    if (!expected || !sameSecret(searchParams.get('agent_token') ?? '', expected))
      throw new AgentRefusal(401, 'Unauthorized', 'Token invalid.');
    if (route === 'GET /v1/commands') return { commands: runner.list() };
    if (route === 'POST /v1/commands') {
      const caller = (request.socket.remoteAddress ?? '').replace(/^::ffff:/, '');
      return runner.execute(await readCommand(request), caller, searchParams.get('wait')?.toLowerCase() === 'true');
    }
    const command = runner.list().find(({ id }) => route === `GET /v1/commands/${id}`);
    if (!command) throw new AgentRefusal(404, 'RequestedObjectNotFoundError', 'There is no such page or command.');
    return command;
  }

  const listener: RequestListener = (request, response) => {
    const send = (status: number, body: unknown): void => {
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    };
    answer(request).then(
      (body) => send(200, body),
      (error: unknown) => {
        const { status, type } = error instanceof AgentRefusal ? error : { status: 500, type: 'InternalError' };
        const message = messageOf(error);
        send(status, { type, code: status, message, details: message, faultstring: message });
      },
    );
  };
  const options = { keepAliveTimeout: 75_000 };
  return tls ? createTlsServer({ ...options, ...tls }, listener) : createServer(options, listener);
}
