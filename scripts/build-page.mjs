// Builds dist/ui/ from src/ui/, when one of the files that went into it last time has changed.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';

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

/** The bundled libraries ask that their licences go with them. */
function licencesOf(inputs) {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const texts = [...packages]
    .sort((a, b) => a.localeCompare(b))
    .map((path) => {
      const { name, version, license } = JSON.parse(readFileSync(join(path, 'package.json'), 'utf8'));
      const file = readdirSync(path).find((each) => /^licen[cs]e/i.test(each));
      return `== ${name} ${version} ==\n\n${file ? readFileSync(join(path, file), 'utf8') : license}\n`;
    });
  return texts.join('\n');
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
