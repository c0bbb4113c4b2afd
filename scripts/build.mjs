// Builds dist/: the command with its lazily loaded parts, worker threads, the agent as one file, and the web page.
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildPage } from './build-page.mjs';
import { licencesOf } from './licences.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const sources = readdirSync('src', { recursive: true })
  .filter((name) => name.endsWith('.ts') && !name.endsWith('.test.ts') && !name.startsWith('ui/'))
  .map((name) => join('src', name))
  .sort();

const hash = createHash('sha256');
for (const file of [...sources, 'package.json', 'scripts/build.mjs']) hash.update(file).update(readFileSync(file));
const stamp = hash.digest('hex');
const stampFile = 'dist/.stamp';

if (!existsSync(stampFile) || readFileSync(stampFile, 'utf8') !== stamp) {
  const { build } = await import('esbuild');
  const common = { bundle: true, platform: 'node', target: 'node20', logLevel: 'warning' };
  const workers = sources.filter((file) => file.endsWith('.worker.ts'));
  for (const name of existsSync('dist') ? readdirSync('dist') : [])
    if (name !== 'ui') rmSync(join('dist', name), { recursive: true, force: true });
  await build({
    ...common,
    entryPoints: [
      { in: 'src/cli/program.ts', out: 'program' },
      ...workers.map((file) => ({ in: file, out: basename(file, '.ts') })),
    ],
    outdir: 'dist',
    format: 'esm',
    splitting: true,
    packages: 'external',
  });
  const apart = {
    name: 'program-apart',
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\.\/program\.ts$/ }, () => ({ path: './program.js', external: true })),
  };
  const whole = { ...common, format: 'esm', packages: 'external' };
  await build({ ...whole, entryPoints: ['src/cli/main.ts'], outfile: 'dist/wrought.js', plugins: [apart] });
  await build({ ...whole, entryPoints: ['src/client/index.ts'], outfile: 'dist/client.js', platform: 'neutral' });
  const agent = { entryPoints: ['src/agent/main.ts'], outfile: 'dist/agent.cjs', format: 'cjs', metafile: true };
  const { metafile } = await build({ ...common, ...agent });
  writeFileSync('dist/agent-licenses.txt', licencesOf(Object.keys(metafile.inputs)));
  chmodSync('dist/wrought.js', 0o755);
  writeFileSync(stampFile, stamp);
}

await buildPage();
