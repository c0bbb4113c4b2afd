// What programs may rely on. `npx vitest run test/references -u` adds new lines, but never lets one go.
import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { IronicRoute } from '../../src/api/ironic/route.ts';
import { newest } from '../../src/api/ironic/versions.ts';
import { jsonSchemaOf } from '../../src/api/kit/json-schema.ts';
import type { Route } from '../../src/api/kit/route.ts';
import { routes } from '../../src/api/routes.ts';
import { packagePath } from '../../src/base/package.ts';
import * as client from '../../src/client/index.ts';
import { hardwareTypes, implementations } from '../../src/drivers/table.ts';
import { settingTable } from '../../src/model/settings/index.ts';
import { catalogue } from '../../src/steps/catalogue.ts';
import { builtInAgentSteps } from '../../src/wire/agent-steps.ts';
import { allCommands } from './commands.ts';

const file = packagePath('test/fixtures/public-surface.txt');

function linesOfRoute(declared: Route | IronicRoute) {
  const { method, path, query = {}, body } = 'at' in declared ? declared.at(newest) : declared;
  const name = `route ${method} ${path.replace(/:\w+/g, '*')}`;
  const fields = Object.keys(((body && jsonSchemaOf(body).properties) as object | undefined) ?? {});
  return [name, ...Object.keys(query).map((key) => `${name} ?${key}`), ...fields.map((key) => `${name} .${key}`)];
}

const membersOf = (value: unknown, name: string): string[] =>
  typeof value === 'object' && value
    ? Object.entries(value).flatMap(([key, member]) => membersOf(member, `${name}.${key}`))
    : [name];

function surface() {
  const source = readFileSync(packagePath('src/client/index.ts'), 'utf8');
  const lists = [...source.matchAll(/^export (?:type )?\{([^}]*)\}|^export interface (\w+)/gm)];
  const declared = lists.flatMap(([, list, one]) => (list ?? one!).replaceAll('type ', '').match(/\w+/g)!);
  return [
    ...routes.flatMap(linesOfRoute),
    ...allCommands().flatMap(({ name, command }) => [
      `command ${name}`,
      ...command.aliases().map((alias) => `command ${name.replace(/\S+$/, alias)}`),
      ...command.options.flatMap(({ long, short }) =>
        [long, short].flatMap((flag) => (flag ? `command ${name} ${flag}` : [])),
      ),
    ]),
    ...Object.keys(settingTable).map((name) => `setting ${name}`),
    ...[...Object.keys(client), ...declared].map((name) => `export ${name}`),
    ...membersOf(client.createClient({ url: 'http://127.0.0.1' }), 'export Client'),
    ...catalogue.map(({ id }) => `step ${id}`),
    ...Object.values(builtInAgentSteps).flatMap((steps) => steps.map((each) => `step ${each.interface}.${each.step}`)),
    ...Object.keys(hardwareTypes).map((name) => `driver ${name}`),
    ...Object.entries(implementations).flatMap(([kind, all]) =>
      Object.keys(all).map((name) => `interface ${kind} ${name}`),
    ),
  ];
}

test('nothing has left the public surface', async () => {
  const promised = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
  const present = new Set(surface());
  expect(promised.filter((line) => !present.has(line))).toEqual([]);
  await expect(`${[...present].sort().join('\n')}\n`).toMatchFileSnapshot(file);
});
