import { openApiSource } from './api.ts';
import { openDatabaseSource } from './database.ts';
import type { ImportSource } from './source.ts';

const forms = "Ironic's URL, its SQLite file, or a mysql:// or postgres:// address";
const protocols: Readonly<Record<string, string>> = {
  http: 'http',
  https: 'https',
  mysql: 'mysql',
  mariadb: 'mysql',
  postgres: 'postgres',
  postgresql: 'postgres',
};

/** Takes `database.connection` as ironic.conf has it, such as `mysql+pymysql://...` or `sqlite:////var/lib/...`. */
export async function openSource(
  address: string,
  secrets: { password?: string; token?: string },
): Promise<ImportSource> {
  const [, given, rest = ''] = /^([a-z]+)(?:\+\w+)?:\/\/(.*)$/is.exec(address.trim()) ?? [];
  const scheme = given?.toLowerCase();
  // A mistyped URL may hold a password, so it must not be shown as a file's name.
  if (address.trim() === '' || (!scheme && /:.*@/s.test(address))) throw new Error(`The source must be ${forms}.`);
  if (!scheme) return openDatabaseSource(address.replace(/^sqlite:/i, ''));
  if (scheme === 'sqlite') return openDatabaseSource(rest.replace(/^\//, ''));
  const protocol = Object.hasOwn(protocols, scheme) ? protocols[scheme] : undefined;
  if (!protocol) throw new Error(`The source must be ${forms}, and not ${scheme}://.`);
  const url = URL.canParse(`${protocol}://${rest}`) ? new URL(`${protocol}://${rest}`) : undefined;
  if (!url || `${url.pathname}${url.hash}`.includes('@')) {
    throw new Error(
      'The source is not a valid URL. A password with signs such as / ? # must be percent-encoded, or be given in WROUGHT_SOURCE_PASSWORD.',
    );
  }
  if (secrets.password) url.password = encodeURIComponent(secrets.password);
  if (protocol.startsWith('http')) return openApiSource(url, secrets.token);
  if (url.pathname.length < 2)
    throw new Error(`The source needs the database's name, as in ${protocol}://USER@HOST/ironic.`);
  return openDatabaseSource(url);
}
