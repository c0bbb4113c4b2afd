import { parentPort, workerData } from 'node:worker_threads';
import { readFile } from './read.ts';

const { bytes, sheetName } = workerData as { bytes: Uint8Array; sheetName?: string };
parentPort?.postMessage(await readFile(Buffer.from(bytes), sheetName));
