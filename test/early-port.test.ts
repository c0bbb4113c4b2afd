import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as secure } from 'node:tls';
import { expect, test } from 'vitest';
import { selfSignedCertificate } from '../src/lab/bmc/certificate.ts';
import { freePort } from './support/ports.ts';
import { folderForTest, serviceForTest } from './support/service.ts';

test.each(['http', 'https'])('a client that comes during the start waits, and is answered over %s', async (scheme) => {
  const [folder, port] = [folderForTest(), await freePort()];
  const { cert, path } = await selfSignedCertificate(folder);
  const tls = { 'api.enable_ssl_api': true, 'api.cert_file': path, 'api.key_file': path.replace(/crt$/, 'key') };
  // The start can't go on until this pipe is written.
  const config = join(folder, 'settings.toml');
  execFileSync('mkfifo', [config]);
  const starting = serviceForTest({ config, listen: `127.0.0.1:${port}`, set: scheme === 'https' ? tls : {} });

  let socket!: Socket;
  await expect.poll(() => once((socket = connect(port, '127.0.0.1')), 'connect')).toEqual([]);
  const line = scheme === 'https' ? secure({ socket, host: '127.0.0.1', ca: cert }) : socket;
  line.write(`GET / HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\nConnection: close\r\n\r\n`);
  await writeFile(config, '');
  expect(await text(line)).toMatch(/^HTTP\/1.1 200 .*"versions"/s);
  await starting;
});
