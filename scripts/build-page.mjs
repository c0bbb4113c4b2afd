// Builds dist/ui/ from src/ui/, when one of the files that went into it last time has changed.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { licencesOf } from './licences.mjs';

const folder = 'dist/ui';
const stampFile = join(folder, '.stamp');

function hashOf(sources) {
  const hash = createHash('sha256');
  for (const file of [...sources, 'package.json', 'scripts/build-page.mjs'])
    hash.update(file).update(existsSync(file) ? readFileSync(file) : '');
  return hash.digest('hex');
}

function isFresh() {
  if (!existsSync(stampFile)) return false;
  const { sources, hash } = JSON.parse(readFileSync(stampFile, 'utf8'));
  return hash === hashOf(sources);
}

export async function buildPage() {
  if (isFresh()) return;
  const { build } = await import('esbuild');
  rmSync(folder, { recursive: true, force: true });
  const { metafile } = await build({
    entryPoints: ['src/ui/main.tsx'],
    outdir: folder,
    entryNames: '[name]-[hash]',
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox125', 'safari17.5'],
    loader: { '.woff2': 'file', '.svg': 'file' },
    legalComments: 'none',
    metafile: true,
    logLevel: 'warning',
  });
  const outputs = Object.entries(metafile.outputs);
  for (const [path] of outputs) writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
  const [script, { cssBundle }] = outputs.find(([, { entryPoint }]) => entryPoint === 'src/ui/main.tsx');
  const files = outputs.map(([path]) => basename(path));
  const icon = files.find((name) => name.startsWith('logo-'));
  const manifest = { script: basename(script), style: basename(cssBundle), icon, files };
  writeFileSync(join(folder, 'manifest.json'), JSON.stringify(manifest));

  const inputs = Object.keys(metafile.inputs);
  writeFileSync(join(folder, 'LICENSES.txt'), licencesOf(inputs));
  const sources = inputs.filter((path) => path.startsWith('src/'));
  writeFileSync(stampFile, JSON.stringify({ sources, hash: hashOf(sources) }));
}
