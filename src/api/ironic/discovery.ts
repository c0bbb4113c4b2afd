import { type IronicRoute, ironicRoute } from './route.ts';
import { links } from './urls.ts';
import { newest, oldest, perVersion } from './versions.ts';

function describeVersion(base: string): object {
  const self = [{ href: `${base}/v1/`, rel: 'self' }];
  return { id: 'v1', links: self, status: 'CURRENT', min_version: `1.${oldest}`, version: `1.${newest}` };
}

/** Machines get it too: without it, ironic-python-agent uses a version that has neither tokens nor TLS. */
export const versionsRoute = ironicRoute({
  method: 'GET',
  path: '/',
  summary: 'Show the versions of the API',
  policy: 'public',
  handle: ({ base }) => ({
    name: 'OpenStack Ironic API',
    description: "Wrought provisions bare-metal servers. It speaks OpenStack Ironic's API.",
    default_version: describeVersion(base),
    versions: [describeVersion(base)],
  }),
});

/** `/` and `/v1`, which links to each collection among `routes`. */
export function discoveryRoutes(routes: readonly IronicRoute[]): IronicRoute[] {
  const collectionsAt = perVersion((version) => {
    const offered = routes.filter((route) => route.since <= version);
    return [...new Set(offered.map((route) => route.path.split('/')[2] ?? ''))];
  });
  return [
    versionsRoute,
    ironicRoute({
      method: 'GET',
      path: '/v1',
      summary: 'Link to the resources of this version',
      policy: 'public',
      handle: ({ base, version }) => ({
        id: 'v1',
        links: [
          { href: `${base}/v1/`, rel: 'self' },
          {
            href: `${base}/wrought/v1/openapi.json?version=1.${version}`,
            rel: 'describedby',
            type: 'application/json',
          },
        ],
        media_types: { base: 'application/json', type: 'application/vnd.openstack.ironic.v1+json' },
        version: describeVersion(base),
        ...Object.fromEntries(collectionsAt(version).map((name) => [name, links(base, `${name}/`)])),
      }),
    }),
  ];
}
