// Burn-in: load that checks its own results, so that a weak part fails here and not under a tenant.
import { Worker } from 'node:worker_threads';
import { formatBytes } from '../../base/text.ts';
import { readCpuBurnIn, readDiskBurnIn, readMemoryBurnIn } from '../../wire/step-arguments.ts';
import { mib, withDisk } from '../disk/access.ts';
import { verifyPass, writeNoise } from '../disk/overwrite.ts';
import type { AgentStepContext } from '../kit/context.ts';
import { onErasableDisks } from './erase.ts';

// The workers' sources are strings because the agent is one bundled file. Each defines round(), which throws on a
// fault.
const cpuProgram = `
  const { createHash } = require('node:crypto');
  function work() {
    let digest = Buffer.alloc(64);
    let real = 0.5;
    for (let i = 0; i < 2000; i++) digest = createHash('sha512').update(digest).digest();
    for (let i = 1; i < 200000; i++) real = Math.sqrt(real * real + digest[i & 63]) / 1.0001 + (Math.imul(i, i) & 7);
    return digest.toString('hex') + real;
  }
  const expected = work();
  function round() {
    if (work() !== expected) throw new Error('The CPU gave two results for one calculation.');
  }`;

const memoryProgram = `
  const blocks = [];
  for (let left = workerData.bytes; left >= 4; left -= 2 ** 26) blocks.push(new Int32Array(Math.min(left, 2 ** 26) >>> 2));
  // Solid bits, alternating bits, and then a value that depends on the address.
  const patterns = [[0, 0], [-1, 0], [0x55555555, 0], [~0x55555555, 0], [0x1234567, 0x9e3779b1 | 0]];
  function round(count) {
    const [base, spread] = patterns[count % patterns.length];
    blocks.forEach((block, n) => {
      for (let i = 0; i < block.length; i++) block[i] = base ^ Math.imul(i + n + count, spread);
    });
    blocks.forEach((block, n) => {
      for (let i = 0; i < block.length; i++)
        if (block[i] !== (base ^ Math.imul(i + n + count, spread)))
          throw new Error('The memory did not read back as it was written.');
    });
  }`;

async function runThreads(context: AgentStepContext, program: string, threads: number, seconds: number, bytes = 0) {
  const { signal, progress } = context;
  signal.throwIfAborted();
  const started = performance.now();
  const source = `const { workerData } = require('node:worker_threads');
    ${program}
    let count = 0;
    do round(count++); while (performance.now() < workerData.until);`;
  const workerData = { bytes, until: started + seconds * 1000 };
  const workers = Array.from({ length: threads }, () => new Worker(source, { eval: true, workerData }));
  const stop = () => Promise.all(workers.map((worker) => worker.terminate()));
  const onAbort = (): void => void stop();
  const ticker = setInterval(
    () => progress('Burn-in', Math.min(1, (performance.now() - started) / 1000 / seconds)),
    1000,
  );
  signal.addEventListener('abort', onAbort);
  try {
    await Promise.all(
      workers.map((worker) => new Promise((resolve, reject) => worker.on('exit', resolve).on('error', reject))),
    );
    signal.throwIfAborted();
  } finally {
    clearInterval(ticker);
    signal.removeEventListener('abort', onAbort);
    await stop();
  }
}

export async function burnInCpu(context: AgentStepContext): Promise<void> {
  const { seconds, mostThreads } = readCpuBurnIn(context);
  const threads = Math.min(context.host.burnInLimits().threads, mostThreads);
  await runThreads(context, cpuProgram, threads, seconds);
  context.outcome.history.push(`CPU burn-in passed: ${seconds} s, threads: ${threads}.`);
}

export async function burnInMemory(context: AgentStepContext): Promise<void> {
  const { seconds, bytesOf } = readMemoryBurnIn(context);
  const limits = context.host.burnInLimits();
  const bytes = bytesOf(limits.memoryBytes);
  const threads = Math.min(limits.threads, Math.ceil(bytes / (1024 * mib)));
  await runThreads(context, memoryProgram, threads, seconds, Math.floor(bytes / threads));
  context.outcome.history.push(`Memory burn-in passed: ${seconds} s on ${formatBytes(bytes)}.`);
}

export function burnInDisk(context: AgentStepContext): Promise<void> {
  const { loops, seconds } = readDiskBurnIn(context);
  const until = performance.now() + seconds * 1000;
  return onErasableDisks(context, 'Burn-in', async (disk, report) => {
    const length = Math.min(disk.size, context.host.burnInLimits().diskBytes);
    let done = 0;
    const advance = (bytes: number): void => report((done += bytes) / (2 * loops * length));
    let loop = 0;
    do {
      const key = await withDisk(context, disk, (open) => writeNoise(open, length, advance));
      await withDisk(context, disk, (open) => verifyPass(open, length, key, advance));
    } while (++loop < loops && performance.now() < until);
    return { method: { kind: 'burn-in', passes: loop, bytes: length }, verification: 'read-back' };
  });
}
