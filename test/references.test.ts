// Pages that are made from the code. `npx vitest run test/references -u` brings them up to date.
import { expect, test } from 'vitest';
import { settingTable } from '../src/model/settings/index.ts';

const cell = (text: string) => text.replaceAll('|', '\\|').replaceAll('<', '&lt;');

function written(value: unknown): string {
  if (value === null) return '';
  if (Array.isArray(value))
    return (value.every((each) => typeof each === 'number') ? [...new Set(value)] : value).join(',');
  if (typeof value !== 'object') return String(value as string);
  return Object.entries(value)
    .map((pair) => pair.join(':'))
    .join(',');
}

test('docs/settings.md lists every setting', async () => {
  const sections = new Map<string, string[]>();
  for (const [name, setting] of Object.entries(settingTable).sort(([a], [b]) => (a < b ? -1 : 1))) {
    const [key, section = ''] = name.split('.').reverse();
    const shown = written(setting.default);
    sections.set(section, [
      ...(sections.get(section) ?? []),
      `| \`${key}\` | ${shown && `\`${cell(shown)}\``} | ${cell(setting.help)} |`,
    ]);
  }
  const tables = [...sections]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(
      ([section, rows]) =>
        `## ${section ? `[${section}]` : 'No section'}\n\n| Setting | Default | Meaning |\n|---|---|---|\n${rows.join('\n')}\n`,
    );
  const opening =
    '# Settings\n\nThis page is made from `src/model/settings`. [Running the service](operations.md#settings) says where settings go.\n';
  await expect([opening, ...tables].join('\n')).toMatchFileSnapshot('../docs/settings.md');
});
