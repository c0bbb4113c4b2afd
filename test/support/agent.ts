// One agent on files, and a service that does no more than let it in, so that a test can send it commands.
import { closeSync, ftruncateSync, openSync, readSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { type AgentHost, type FileDisk, type FileMachine, fileHost, startAgent } from '../../src/agent/index.ts';
import type { BootSettings } from '../../src/wire/protocol.ts';
import { folderForTest } from './service.ts';
import { webForTest } from './web.ts';

export const mib = 2 ** 20;
export const gib = 2 ** 30;
export const agentToken = 'token-of-this-boot';
export const nodeUuid = '5f0c1f0e-6f4b-4d0c-9c58-0d6c2a8e7b11';

export function diskFile(size: number): string {
  const path = join(folderForTest(), 'disk.raw');
  const file = openSync(path, 'w');
  ftruncateSync(file, size);
  closeSync(file);
  return path;
}

export function readAt(path: string, offset: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const file = openSync(path, 'r');
  readSync(file, bytes, 0, length, offset);
  closeSync(file);
  return bytes;
}

export function writeAt(path: string, offset: number, bytes: Buffer): void {
  const file = openSync(path, 'r+');
  writeSync(file, bytes, 0, bytes.length, offset);
  closeSync(file);
}

/** Sends commands to the agent at `url`. */
function commandsFor(url: string, token: string) {
  async function post(body: object, query = `wait=true&agent_token=${token}`) {
    const response = await fetch(`${url}/v1/commands/?${query}`, { method: 'POST', body: JSON.stringify(body) });
    return { status: response.status, body: (await response.json()) as any };
  }
  const command = async (name: string, params: object = {}) => (await post({ name, params })).body;
  const stepParams = (id: string, args: object = {}, node: object = {}) => ({
    step: { interface: id.split('.')[0], step: id.split('.')[1], args },
    node: { uuid: nodeUuid, ...node },
    ports: [],
  });
  /** Runs a step to its end. `error` is undefined when it succeeded. */
  async function step(phase: string, id: string, args?: object, node?: object) {
    const result = await command(`${phase}.execute_${phase}_step`, stepParams(id, args, node));
    expect(result.command_status).not.toBe('RUNNING');
    const outcome = result.command_result?.[`${phase}_result`];
    return {
      error: result.command_error?.message as string,
      history: outcome?.history as string[],
      node: outcome?.node,
    };
  }
  const list = async () => ((await (await fetch(`${url}/v1/commands/?agent_token=${token}`)).json()) as any).commands;
  return { post, command, stepParams, step, list };
}

export interface AgentSetup extends Omit<Partial<FileMachine>, 'disks'> {
  /** By default one of 4 GiB. */
  disks?: (Partial<FileDisk> & { size?: number })[];
  settings?: Partial<BootSettings>;
  /** The service's status for a call; by default it accepts all. */
  answer?: (path: string) => number | undefined;
  adapt?: (host: AgentHost) => AgentHost;
}

export async function agentForTest({ settings, answer, adapt = (host) => host, ...machine }: AgentSetup = {}) {
  const calls: { path: string; query: Record<string, string>; body: any; status: number }[] = [];
  const service = await webForTest(async (request, response) => {
    const { pathname: path, searchParams } = new URL(request.url!, 'http://service');
    const body = await text(request).catch(() => '');
    const status = answer?.(path) ?? 200;
    calls.push({ path, query: Object.fromEntries(searchParams), body: body && JSON.parse(body), status });
    const config = { heartbeat_timeout: 300, agent_token: settings?.token ? '******' : agentToken };
    response.writeHead(status).end(JSON.stringify({ node: { uuid: nodeUuid }, config }));
  });
  const disks = (machine.disks ?? [{}]).map(({ size = 4 * gib, ...disk }, index) => ({
    serial: `DISK${index}`,
    ...disk,
    path: disk.path ?? diskFile(size),
  }));
  const host = fileHost({
    macs: ['52:54:00:00:00:01'],
    uuid: nodeUuid,
    serial: 'SN1',
    bootMode: 'uefi',
    ...machine,
    disks,
  });
  const agent = await startAgent({
    settings: { api_url: service.url, ...settings },
    host: adapt(host),
    listen: { host: '127.0.0.1', port: 0 },
  });
  onTestFinished(() => agent.stop());
  const heartbeats = () => calls.filter(({ path, status }) => path.includes('heartbeat') && status === 200);
  await expect.poll(() => heartbeats().length, { interval: 10 }).toBeGreaterThan(0);
  const { callback_url: url, agent_token } = heartbeats()[0]!.body;
  const paths = disks.map(({ path }) => path);
  return { ...commandsFor(url, agent_token), url, calls, heartbeats, paths, disk: paths[0]!, stop: () => agent.stop() };
}
