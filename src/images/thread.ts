import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/**
 * Runs the body of a function on another thread, so that the API stays quick. It sees `input`, and `load` for Node's
 * modules; its files are closed when it ends. Text rather than a file, so that it runs the same from sources and bundle.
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
