// Registers the agent with the service: lookup, an inventory if one was asked for, then heartbeats until it is stopped.
// It never gives up, because nobody is there to restart it.
import { sleep } from '../base/clock.ts';
import { backoff, TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import { nodeParam } from '../wire/params.ts';
import type { BootSettings } from '../wire/protocol.ts';
import { collectInventory } from './inventory.ts';
import type { BootState } from './kit/context.ts';
import { agentVersion } from './kit/version.ts';
import { createServiceClient } from './service-client.ts';

export interface ServiceLink {
  token: () => string | undefined;
  /** Sends a heartbeat now, or straight after the one under way. */
  beatNow: () => void;
  /** Runs until the signal fires, and rejects with its reason. */
  run(callbackUrl: (localAddress: string) => string, busy: () => boolean): Promise<never>;
}

const idleBeatMs = 15_000;
/** While a command runs, so that the service can show its progress. */
const busyBeatMs = 5000;
const maskedToken = /^\*+$/;

export function createServiceLink(
  settings: BootSettings,
  boot: BootState,
  signal: AbortSignal,
  certificate?: string,
): ServiceLink {
  const service = createServiceClient(settings, boot, signal);
  let token = settings.token;
  let pause = new AbortController();
  signal.addEventListener('abort', () => pause.abort());

  /** Repeats `work` until it succeeds, or until the service has refused it `refusals` times. */
  async function keepTrying<T>(what: string, work: () => Promise<T>, refusals = Infinity): Promise<T | undefined> {
    let reported = '';
    for (let attempt = 0, refused = 0; ; attempt++) {
      try {
        return await work();
      } catch (error) {
        signal.throwIfAborted();
        if (messageOf(error) !== reported) boot.log.warn({ error: messageOf(error) }, `${what} failed`);
        reported = messageOf(error);
        const away = error instanceof TransientError;
        if (!away && ++refused >= refusals) return undefined;
        await sleep(backoff(attempt, 100, away ? 2000 : 10_000), signal);
      }
    }
  }

  async function lookUp() {
    const answer = await service.lookup(await boot.host.macs(signal), settings.node_uuid);
    const given = answer.config.agent_token;
    if (given && !maskedToken.test(given)) token ??= given;
    if (!token)
      throw new Error("This boot's token has been given out, or the machine is not proven. See the node's activity.");
    boot.node = nodeParam({ node: answer.node });
    return { ...answer, token };
  }

  async function introduce() {
    await keepTrying("Fetching the service's authority", () => service.fetchAuthority());
    let found: Awaited<ReturnType<typeof lookUp>> | undefined;
    if (settings.inspect) {
      // A machine that is being discovered is unknown until its inventory has arrived.
      found = await keepTrying('Lookup', lookUp, 1);
      const nodeUuid = found?.node.uuid ?? settings.node_uuid;
      const send = async () => service.continueInspection(await collectInventory(boot, signal), nodeUuid, token);
      await keepTrying('Sending the inventory', send, found ? 3 : Infinity);
    }
    while (!found) found = await keepTrying('Lookup', lookUp);
    return found;
  }

  return {
    token: () => token,
    beatNow: () => pause.abort(),
    async run(callbackUrl, busy) {
      const found = await introduce();
      const body = {
        callback_url: callbackUrl(found.localAddress),
        agent_token: found.token,
        agent_version: agentVersion,
        agent_verify_ca: certificate,
      };
      boot.log.info({ node: found.node.uuid, callback_url: body.callback_url }, 'Found the service');
      const longestMs = (found.config.heartbeat_timeout || 300) * 300;
      for (;;) {
        signal.throwIfAborted();
        pause = new AbortController();
        await keepTrying('Heartbeat', () => service.heartbeat(found.node.uuid, body), 4);
        const interval = Math.min(longestMs, busy() ? busyBeatMs : idleBeatMs);
        await sleep(backoff(0, interval, interval), pause.signal).catch(() => {});
      }
    },
  };
}
