// Release 0.1.0, built from the repository's own history, and lab machines that still run its agent.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { createJournal } from '../../src/lab/kit/journal.ts';
import type { Machine } from '../../src/lab/kit/machine.ts';
import type { createSimulatedMachine } from '../../src/lab/simulated.ts';
import { gate, type LabMachine } from './lab.ts';

const commit = '5b9bcab';

export function lacksFirstRelease() {
  if (spawnSync('git', ['-C', packagePath(), 'cat-file', '-e', `${commit}^{commit}`]).status === 0) return false;
  console.warn(`Skipped: these tests build commit ${commit}, which needs a clone with its whole history.`);
  return true;
}

/** Disks that are as slow as a test likes: the old agent's calls to them wait for the machine's `delay`. */
const slowDisks: Plugin = {
  name: 'slow-disks',
  setup(builder) {
    builder.onResolve({ filter: /\/agent\/index\.ts$/ }, ({ namespace, resolveDir }) =>
      namespace === 'file' ? { path: resolveDir, namespace: 'slow' } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'slow' }, ({ path }) => ({
      resolveDir: path,
      contents: `import * as agent from '../agent/index.ts';
        export const { startAgent } = agent;
        export function fileHost(machine) {
          const host = agent.fileHost(machine);
          const slow = (name) => async (...args) => (await machine.delay(name, args.at(-1)), host[name](...args));
          return { ...host, release: slow('release'), eraseByCommand: slow('eraseByCommand') };
        }`,
    }));
  },
};

/** `release` comes before an image's first byte, and `eraseByCommand` in the middle of an erase. */
type DiskCall = 'release' | 'eraseByCommand';

function withOldAgent(createOld: typeof createSimulatedMachine, lab: LabMachine) {
  const today = { ...lab.machine };
  const held = { call: undefined as DiskCall | undefined, reached: gate(), ended: gate() };
  async function delay(call: DiskCall, signal: AbortSignal) {
    if (call !== held.call) return;
    held.reached.open();
    await Promise.race([held.ended.passed, new Promise((resolve) => signal.addEventListener('abort', resolve))]);
  }
  const old = createOld(Object.assign(lab.hardware, { delay }), createJournal(lab.journal), lab.faults);
  let [running, next] = [old, old];
  Object.assign(lab.machine, {
    isOn: () => running.isOn(),
    powerOn: (nextBoot) => (running = next).powerOn(nextBoot),
    powerOff: () => running.powerOff(),
    shutDown: () => running.shutDown(),
  } satisfies Partial<Machine>);
  return {
    ...lab,
    name: lab.node.name,
    /** Resolves once the old agent waits in that call, which lasts until `resume()`. */
    holdIn(call: DiskCall) {
      held.call = call;
      return held.reached.passed;
    },
    resume: held.ended.open,
    /** An agent that is running goes on, and each later start gets today's. */
    upgrade: () => void (next = today),
  };
}

export async function buildFirstRelease() {
  const folder = mkdtempSync(join(tmpdir(), 'wrought-release-'));
  const archive = join(folder, 'source.tar');
  await run('git', ['-C', packagePath(), 'archive', '--output', archive, commit]);
  await run('tar', ['-xf', archive, '-C', folder]);
  symlinkSync(packagePath('node_modules'), join(folder, 'node_modules'));
  await run(process.execPath, [join(folder, 'scripts', 'build.mjs')]);
  const outfile = join(folder, 'dist', 'simulated.js');
  const entryPoints = [join(folder, 'src', 'lab', 'simulated.ts')];
  const options = { bundle: true, platform: 'node', format: 'esm', packages: 'external' } as const;
  await build({ ...options, entryPoints, outfile, plugins: [slowDisks] });
  const old = (await import(outfile)) as { createSimulatedMachine: typeof createSimulatedMachine };
  return {
    executable: join(folder, 'dist', 'wrought.js'),
    withOldAgent: (machine: LabMachine) => withOldAgent(old.createSimulatedMachine, machine),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
