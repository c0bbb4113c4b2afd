// Sends one request to an agent.
//
// Guarantee: over TLS, nothing is sent before the peer's certificate is checked, since the URL holds the boot's token.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { connectTls } from '../base/certificate.ts';
import { fetchAnswer, type HttpAnswer, hostOf, keepConnections, portOf } from '../base/http-request.ts';
import { codeOf } from '../base/text.ts';

export interface AgentTrust {
  /** The certificate that the agent sent with its heartbeat, in PEM. */
  pinned: string | null;
  /** The setting agent.verify_ca, for an agent that sent none. */
  authorities: string;
  /** Whether the agent is known to leave an idle connection open, as ours does. */
  keepsConnections: boolean;
}

/** A permanent error: trying again would not help. */
export class UntrustedAgent extends Error {}

async function readAuthorities(setting: string): Promise<Buffer | undefined> {
  if (/^(true|false)$/i.test(setting)) return undefined;
  return readFile(setting).catch((error: unknown) => {
    throw new UntrustedAgent(
      `agent.verify_ca must be true, false or a PEM file, and ${setting} gives ${codeOf(error)}`,
    );
  });
}

async function openChecked(url: URL, { pinned, authorities }: AgentTrust, signal: AbortSignal): Promise<Socket> {
  const ca = pinned ? false : await readAuthorities(authorities);
  const socket = connectTls({ host: hostOf(url), port: portOf(url), ca, rejectUnauthorized: false });
  socket.on('error', () => {});
  try {
    await once(socket, 'secureConnect', { signal });
    if (pinned) {
      // Compare the bytes and ignore the dates: a ramdisk's clock is often wrong.
      if (socket.getPeerX509Certificate()?.raw.equals(new X509Certificate(pinned).raw)) return socket;
      throw new Error('its TLS certificate is not the one that came with the heartbeat');
    }
    if (socket.authorized || /^false$/i.test(authorities)) return socket;
    throw new UntrustedAgent(
      `its TLS certificate fails with ${String(socket.authorizationError)}; see agent.verify_ca`,
    );
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Saves most commands a TLS handshake. Connections are keyed by certificate, so none is reused for a later boot. */
const kept = keepConnections(30_000);

export function sendToAgent(
  url: URL,
  body: object | null,
  trust: AgentTrust,
  signal: AbortSignal,
): Promise<HttpAnswer> {
  const secure = url.protocol === 'https:';
  return fetchAnswer(url, {
    ...(body && { method: 'POST', json: body }),
    ...(secure && { connect: () => openChecked(url, trust, signal) }),
    ...(secure && trust.pinned && trust.keepsConnections && { connections: kept, connectionKey: trust.pinned }),
    rules: 'any host',
    signal,
  });
}
