import { once, setMaxListeners } from 'node:events';
import { type AddressInfo, isIPv6 } from 'node:net';
import { type Logger, silentLogger } from '../base/log.ts';
import { messageOf } from '../base/text.ts';
import type { BootSettings } from '../wire/protocol.ts';
import { selfSigned } from '../wire/x509.ts';
import { createServiceLink } from './call-home.ts';
import { createCommandRunner } from './command-runner.ts';
import { commands } from './commands.ts';
import type { BootState } from './kit/context.ts';
import type { AgentHost } from './kit/host.ts';
import { recordLog } from './logs.ts';
import { createAgentServer } from './server.ts';

export type { AgentHost, BootEntry } from './kit/host.ts';
export { fileHost } from './simulated/file-host.ts';
export type { FileDisk, FileMachine } from './simulated/machine.ts';

export interface AgentOptions {
  settings: BootSettings;
  host: AgentHost;
  /** Port 0 takes a free one. */
  listen: { host: string; port: number };
  /** Where the service reaches the agent, if not at its own address and port. */
  advertise?: { host?: string; port?: number };
  log?: Logger;
  /** Aborting it acts as a power cut. */
  signal?: AbortSignal;
}

export interface RunningAgent {
  port: number;
  /** Stops as a power cut would. Resolves once nothing more can be written to a disk. */
  stop: () => Promise<void>;
}

/** Time to send the answer to the last command. */
const retireAfterMs = 1000;

/** Resolves once the agent listens. It then looks for the service, and works until it is stopped. */
export async function startAgent(options: AgentOptions): Promise<RunningAgent> {
  const { settings, host, listen, advertise, signal } = options;
  signal?.throwIfAborted();
  const power = new AbortController();
  const online = new AbortController();
  setMaxListeners(0, power.signal);
  const boot: BootState = {
    host,
    ...recordLog(options.log ?? silentLogger),
    signal: power.signal,
    ca: settings.ca,
    authority: settings.authority,
    retire: () => void setTimeout(goOffline, retireAfterMs).unref(),
  };
  // Serve TLS only if the service does: over plain HTTP, the token has already crossed the network unencrypted.
  const tls = /^https:/i.test(settings.api_url) ? await selfSigned('wrought-agent') : undefined;
  const home = createServiceLink(settings, boot, online.signal, tls?.cert);
  const runner = createCommandRunner(boot, commands, home.beatNow);
  const server = createAgentServer(runner, home.token, tls);
  await once(server.listen(listen.port, listen.host), 'listening');
  const { port } = server.address() as AddressInfo;

  function callbackUrl(localAddress: string): string {
    const address = advertise?.host ?? (['::', '0.0.0.0'].includes(listen.host) ? localAddress : listen.host);
    return `${tls ? 'https' : 'http'}://${isIPv6(address) ? `[${address}]` : address}:${advertise?.port ?? port}`;
  }

  function goOffline(): void {
    online.abort(new Error('The agent has stopped.'));
    server.close().closeAllConnections();
  }

  const calling = home
    .run(callbackUrl, () => runner.busy())
    .catch((error: unknown) => {
      if (!online.signal.aborted) boot.log.error({ error: messageOf(error) }, 'The agent lost the service');
    });

  async function stop(): Promise<void> {
    signal?.removeEventListener('abort', onPowerCut);
    power.abort(new Error('The machine lost power.'));
    goOffline();
    await Promise.all([calling, runner.settled()]);
    await boot.iscsi?.target.close();
  }
  function onPowerCut(): void {
    stop().catch((error: unknown) => boot.log.error({ error: messageOf(error) }, 'Stopping failed'));
  }
  signal?.addEventListener('abort', onPowerCut, { once: true });
  if (signal?.aborted) await stop();
  return { port, stop };
}
