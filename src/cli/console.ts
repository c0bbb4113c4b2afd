import type { Command } from 'commander';
import { type ClientFlags, connectWithTls, withClientFlags } from './kit/connect.ts';
import { CommandError } from './kit/exit.ts';
import { note, printable } from './kit/output.ts';

const leaveKey = 0x1d;

async function attach(node: string, flags: ClientFlags): Promise<void> {
  const [{ WebSocket }, { client, tls }] = await Promise.all([import('ws'), connectWithTls(flags)]);
  const socket = new WebSocket(await client.console.url(node), tls);
  const { stdin, stdout } = process;
  const ending = await new Promise<CommandError | undefined>((resolve) => {
    socket.on('open', () => {
      if (stdin.isTTY) {
        note(`The console of ${printable(node)}. Press Ctrl-] to leave.`);
        stdin.setRawMode(true);
      }
      stdin.on('data', (bytes: Buffer) => {
        if (stdin.isTTY && bytes.includes(leaveKey)) resolve(undefined);
        else socket.send(bytes);
      });
    });
    socket.on('message', (bytes: Buffer, binary) => {
      if (binary) stdout.write(bytes);
      else resolve(new CommandError('failed', printable(bytes.toString())));
    });
    socket.on('error', ({ message }) => resolve(new CommandError('unreachable', `The console failed: ${message}.`)));
    socket.on('close', () => resolve(new CommandError('unreachable', 'The service closed the console.')));
  });
  if (stdin.isTTY) stdin.setRawMode(false);
  stdin.destroy();
  socket.terminate();
  if (ending) throw ending;
}

export function addConsoleCommand(program: Command): void {
  withClientFlags(program.command('console <node>').description("open a node's serial console")).action(attach);
}
