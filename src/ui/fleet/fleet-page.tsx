import { useMutation } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import { Columns3, Download, LayoutGrid, Plus, Rows3, SearchX, X } from 'lucide-react';
import { type ReactNode, useMemo, useRef } from 'react';
import type { FleetNode } from '../../client/index.ts';
import type { ExportFormat } from '../../model/enrollment.ts';
import { nodeLabel } from '../../model/node.ts';
import { ActionButtons } from '../actions/buttons.tsx';
import { mayAct } from '../actions/verbs.ts';
import { Guide, mayAdd, Welcome } from '../adding/welcome.tsx';
import { Button, Check, Menu, Segments } from '../kit/controls.tsx';
import { saveFile } from '../kit/download.ts';
import { count, naturally, number } from '../kit/format.ts';
import { EmptyCard, Loading, Page } from '../kit/layout.tsx';
import { ErrorNotice } from '../kit/status.tsx';
import { useUrlState } from '../kit/url-state.ts';
import { useFleet } from '../live/live.ts';
import { useSession } from '../session/session.ts';
import { columnsFor, sorted, usualColumns } from './columns.tsx';
import { type FilterKey, Filters, useFiltered } from './filters.tsx';
import { FleetTable } from './fleet-table.tsx';
import { Racks } from './racks.tsx';
import { useSelection } from './selection.tsx';
import { Attention, Counts } from './summary.tsx';

type Key = FilterKey | 'sort' | 'columns' | 'view' | 'group';

const views = [
  { value: 'table', label: 'Table', icon: Rows3 },
  { value: 'racks', label: 'Racks', icon: LayoutGrid },
];
const mostLabels = 30;

/** The most common labels only, since a sheet can add hundreds. */
function labelsIn(nodes: readonly FleetNode[]): string[] {
  const uses = new Map<string, number>();
  for (const node of nodes) for (const name in node.labels) uses.set(name, (uses.get(name) ?? 0) + 1);
  const commonest = [...uses].sort(([, a], [, b]) => b - a).slice(0, mostLabels);
  return commonest.map(([name]) => name).sort(naturally);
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
      <ErrorNotice error={exporting.error} />
      <Counts nodes={all} chosen={url.show} onChoose={(show) => setUrl({ show })} />
      <Guide all={all} shown={choice.nodes.length > 0 ? choice.nodes : nodes} />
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
      <ErrorNotice error={selected.error} />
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
        <EmptyCard icon={SearchX} title="No node matches">
          Try fewer words, or clear the filters.
        </EmptyCard>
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
