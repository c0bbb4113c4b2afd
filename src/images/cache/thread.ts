import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/**
 * Runs a function body on another thread, so that the API stays responsive. The body can use `input`, and `load` for
 * Node's modules. Files that it opens are closed when it ends. It is a string so that it works in the bundle too.
 */
export async function inThread<T>(body: string, input: unknown, signal: AbortSignal): Promise<T> {
  const program = `
    const load = process.getBuiltinModule;
    const { parentPort, workerData: input } = load('node:worker_threads');
    parentPort.postMessage((() => { ${body} })());`;
  const worker = new Worker(program, { eval: true, execArgv: [], workerData: input });
  try {
    return ((await once(worker, 'message', { signal })) as [T])[0];
  } finally {
    await worker.terminate();
  }
}
