import { type AnyRouter, createRootRoute, createRoute, createRouter } from '@tanstack/react-router';
import { Compass } from 'lucide-react';
import type { ReactNode } from 'react';
import { ActionPage } from './actions/action-page.tsx';
import { ActionsPage } from './actions/actions-page.tsx';
import { AddPage } from './adding/add-page.tsx';
import { AllocationsPage } from './catalogue/allocations.tsx';
import { ConductorsPage } from './catalogue/conductors.tsx';
import { ImagesPage } from './catalogue/images.tsx';
import { RulesPage } from './catalogue/rules.tsx';
import { RunbooksPage } from './catalogue/runbooks.tsx';
import { FleetPage } from './fleet/fleet-page.tsx';
import { EmptyCard, Page } from './kit/layout.tsx';
import { ErrorNotice } from './kit/status.tsx';
import { NodePage } from './node/node-page.tsx';
import { pageUrl } from './session/place.ts';
import { Shell } from './shell/shell.tsx';

const pages: Record<string, () => ReactNode> = {
  '/': FleetPage,
  '/add': AddPage,
  '/nodes/$node': NodePage,
  '/actions': ActionsPage,
  '/actions/$action': ActionPage,
  '/allocations': AllocationsPage,
  '/runbooks': RunbooksPage,
  '/rules': RulesPage,
  '/images': ImagesPage,
  '/conductors': ConductorsPage,
};

const Missing = (): ReactNode => (
  <Page title="Not found" back={['/', 'Fleet']}>
    <EmptyCard icon={Compass} title="There is no such page">
      Check the address, or start again from the fleet.
    </EmptyCard>
  </Page>
);

const Broken = ({ error }: { error: unknown }): ReactNode => (
  <Page title="This page could not be shown" about="If the service was upgraded meanwhile, reload it.">
    <ErrorNotice error={error} />
  </Page>
);

export function createPageRouter(): AnyRouter {
  const root = createRootRoute({ component: Shell });
  const children = Object.entries(pages).map(([path, component]) =>
    createRoute({ getParentRoute: () => root, path, component }),
  );
  return createRouter({
    routeTree: root.addChildren(children),
    basepath: pageUrl.pathname,
    defaultNotFoundComponent: Missing,
    defaultErrorComponent: Broken,
    scrollRestoration: true,
    // Every value is text; the router would read some as JSON.
    parseSearch: (search) => Object.fromEntries(new URLSearchParams(search)),
    stringifySearch(values: Record<string, string | undefined>) {
      const given = Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : []));
      return given.length > 0 ? `?${new URLSearchParams(given).toString().replaceAll('%2C', ',')}` : '';
    },
  });
}
