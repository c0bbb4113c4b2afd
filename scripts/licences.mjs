import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The bundled libraries ask that their licences go with them. */
export function licencesOf(inputs) {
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
