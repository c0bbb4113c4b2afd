import { useMutation, useQuery } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import { Columns3, Download, LayoutGrid, ListFilter, Plus, Rows3, Search, SearchX, X } from 'lucide-react';
import { type ReactNode, useEffect, useMemo, useRef, useState } from 'react';
import type { FleetNode } from '../../client/index.ts';
import type { ExportFormat } from '../../model/enrollment.ts';
import { nodeLabel } from '../../model/node.ts';
import { ActionButtons } from '../actions/buttons.tsx';
import { mayAct } from '../actions/verbs.ts';
import { Guide, mayAdd, Welcome } from '../adding/welcome.tsx';
import { Button, Check, Menu, SearchBox, Segments } from '../kit/controls.tsx';
import { saveFile } from '../kit/download.ts';
import { count, naturally, number } from '../kit/format.ts';
import { Card, Empty, Loading, Page } from '../kit/layout.tsx';
import { Problem } from '../kit/status.tsx';
import { type UrlState, useUrlState } from '../kit/url-state.ts';
import { useSession } from '../session/session.ts';
import { columnsFor, sorted, usualColumns } from './columns.tsx';
import { FleetTable } from './fleet-table.tsx';
import { useFleet } from './live.ts';
import { Racks } from './racks.tsx';
import { useSelection } from './selection.tsx';
import { standingOf } from './standing.ts';
import { Attention, Counts } from './summary.tsx';

type Key = 'search' | 'selector' | 'show' | 'sort' | 'columns' | 'view' | 'group';

const views = [
  { value: 'table', label: 'Table', icon: Rows3 },
  { value: 'racks', label: 'Racks', icon: LayoutGrid },
];
const mostLabels = 30;

/** The commonest, as a sheet can bring hundreds. */
function labelsIn(nodes: readonly FleetNode[]): string[] {
  const uses = new Map<string, number>();
  for (const node of nodes) for (const name in node.labels) uses.set(name, (uses.get(name) ?? 0) + 1);
  const commonest = [...uses].sort(([, a], [, b]) => b - a).slice(0, mostLabels);
  return commonest.map(([name]) => name).sort(naturally);
}

function matches(node: FleetNode, words: readonly string[]): boolean {
  if (words.length === 0) return true;
  const { name, provision_state, resource_class, instance_name, owner, lessee, last_error, traits, labels } = node;
  const fields = [name, provision_state, resource_class, instance_name, owner, lessee, last_error];
  const text = [...fields, ...traits, ...Object.values(labels)].join(' ').toLowerCase();
  // Short words turn up by chance in a UUID.
  return words.every((word) => text.includes(word) || (word.length >= 6 && node.uuid.includes(word)));
}

/** The service reads a selector. One that it refuses, or has not answered yet, matches nothing. */
function useFiltered(all: readonly FleetNode[], { search = '', selector, show }: UrlState<Key>) {
  const { client } = useSession();
  const selected = useQuery({
    queryKey: ['fleet', 'selector', selector],
    queryFn: async () => new Set((await client.nodes.list({ selector })).nodes.map(({ uuid }) => uuid)),
    enabled: Boolean(selector),
  });
  const nodes = useMemo(() => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    return all.filter(
      (node) =>
        (!selector || selected.data?.has(node.uuid)) && (!show || standingOf(node) === show) && matches(node, words),
    );
  }, [all, search, selector, show, selected.data]);
  return { nodes, selected };
}

function Filters({ url, setUrl }: { url: UrlState<Key>; setUrl: (change: UrlState<Key>) => void }): ReactNode {
  const searchBox = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      if (event.key !== '/' || (event.target as Element).closest('input[type=search], dialog')) return;
      event.preventDefault();
      searchBox.current?.focus();
    }
    document.addEventListener('keydown', onKey);
    return () => document.removeEventListener('keydown', onKey);
  }, []);
  function applySelector(text = draft): void {
    if (text !== undefined) setUrl({ selector: text.trim() });
    setDraft(undefined);
  }
  return (
    <>
      <SearchBox
        ref={searchBox}
        icon={Search}
        label="Search"
        value={url.search ?? ''}
        onChange={(search) => setUrl({ search })}
      />
      <span className="selector" onBlur={() => applySelector()}>
        <SearchBox
          icon={ListFilter}
          label="Selector"
          placeholder="Selector, such as rack=r12,state=available"
          value={draft ?? url.selector ?? ''}
          onChange={(text) => (text ? setDraft(text) : applySelector(''))}
          onKeyDown={({ key }) => key === 'Enter' && applySelector()}
        />
      </span>
    </>
  );
}

function Fleet({ all }: { all: readonly FleetNode[] }): ReactNode {
  const session = useSession();
  const [url, setUrl] = useUrlState<Key>();
  const { nodes: found, selected } = useFiltered(all, url);
  const labels = useMemo(() => labelsIn(all), [all]);
  const offered = useMemo(() => columnsFor(labels), [labels]);
  const chosen = url.columns?.split(',') ?? usualColumns;
  const [sort, group, inRacks] = [url.sort ?? 'name', url.group ?? 'rack', url.view === 'racks'];
  const nodes = useMemo(() => {
    const column = offered.find(({ id }) => id === sort.replace(/^-/, ''));
    return column && sort !== 'name' ? sorted(found, column, sort.startsWith('-')) : found;
  }, [found, offered, sort]);
  const choice = useSelection(nodes);
  const selection = all.some((node) => mayAct(session, 'reboot', node)) ? choice : undefined;
  const filtered = Boolean(url.search || url.selector || url.show);
  const clear = (): void => setUrl({ search: '', selector: '', show: '' });
  const chooseColumn = (id: string, on: boolean): void =>
    setUrl({ columns: (on ? [...chosen, id] : chosen.filter((each) => each !== id)).join(',') });
  const exporting = useMutation({
    mutationFn: async (format: ExportFormat) =>
      saveFile(`nodes.${format}`, (await session.client.exportNodes(format, { selector: url.selector })).slice()),
  });

  const buttons = (
    <>
      <Menu label={url.selector ? 'Export by selector' : 'Export'} icon={Download}>
        {(['xlsx', 'csv', 'yaml'] as const).map((format) => (
          <button key={format} type="button" onClick={() => exporting.mutate(format)}>
            As {format.toUpperCase()}
          </button>
        ))}
      </Menu>
      {mayAdd(session) && (
        <Link to="/add" className="button primary">
          <Plus />
          Add machines
        </Link>
      )}
    </>
  );
  return (
    <Page title="Fleet" about={count(all.length, 'node')} buttons={buttons}>
      <Problem error={exporting.error} />
      <Counts nodes={all} chosen={url.show} onChoose={(show) => setUrl({ show })} />
      <Guide nodes={all} />
      {url.show !== 'attention' && <Attention nodes={all} onShowAll={() => setUrl({ show: 'attention' })} />}
      <div className="row toolbar">
        <Filters url={url} setUrl={setUrl} />
        <span className="soft small grow nowrap" role="status">
          {filtered && `${number(nodes.length)} of ${number(all.length)}`}
        </span>
        {filtered && (
          <Button look="quiet" icon={X} onClick={clear}>
            Clear filters
          </Button>
        )}
        {inRacks ? (
          labels.length > 0 && (
            <Menu label={`By ${group}`}>
              {labels.map((label) => (
                <button key={label} type="button" onClick={() => setUrl({ group: label })}>
                  {label}
                </button>
              ))}
            </Menu>
          )
        ) : (
          <span className="wide-only">
            <Menu label="Columns" icon={Columns3}>
              {offered.slice(1).map(({ id, heading }) => (
                <Check key={id} checked={chosen.includes(id)} onChange={(on) => chooseColumn(id, on)}>
                  {heading}
                </Check>
              ))}
            </Menu>
          </span>
        )}
        <Segments
          label="View"
          options={views}
          value={inRacks ? 'racks' : 'table'}
          onChange={(view) => setUrl({ view: view === 'racks' ? view : '' })}
        />
      </div>
      <Problem error={selected.error} />
      {choice.nodes.length > 0 && (
        <section className="selection-bar row" aria-label="Selection">
          <strong className="nowrap">{number(choice.nodes.length)} selected</strong>
          <ActionButtons nodes={choice.nodes} />
          <Button look="quiet" icon={X} label="Clear the selection" onClick={choice.clear} />
        </section>
      )}
      {selected.isLoading ? (
        <Loading />
      ) : nodes.length === 0 ? (
        <Card flush>
          <Empty icon={SearchX} title="No node matches">
            Try fewer words, or clear the filters.
          </Empty>
        </Card>
      ) : inRacks ? (
        <Racks nodes={nodes} label={group} selection={selection} />
      ) : (
        <FleetTable
          nodes={nodes}
          columns={offered.filter(({ id }) => id === 'name' || chosen.includes(id))}
          sort={sort}
          onSort={(next) => setUrl({ sort: next })}
          selection={selection}
        />
      )}
    </Page>
  );
}

/** Comparing names is the costliest part of an update, so the last order is kept while no name has changed. */
function useByName(fleet: ReadonlyMap<string, FleetNode> | null): FleetNode[] {
  const last = useRef<FleetNode[]>([]);
  return useMemo(() => {
    const kept: FleetNode[] = [];
    for (const { uuid, name } of last.current) {
      const now = fleet?.get(uuid);
      if (now && now.name === name) kept.push(now);
    }
    if (kept.length === fleet?.size) return (last.current = kept);
    const nodes = [...new Set([...kept, ...(fleet?.values() ?? [])])];
    return (last.current = nodes.sort((a, b) => naturally(nodeLabel(a), nodeLabel(b))));
  }, [fleet]);
}

export function FleetPage(): ReactNode {
  const fleet = useFleet();
  const all = useByName(fleet);
  if (!fleet)
    return (
      <Page title="Fleet">
        <Loading />
      </Page>
    );
  return all.length === 0 ? <Welcome /> : <Fleet all={all} />;
}
