import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { ListFilter, Search } from 'lucide-react';
import { type ReactNode, useEffect, useMemo, useRef, useState } from 'react';
import type { FleetNode } from '../../client/index.ts';
import { SearchBox } from '../kit/controls.tsx';
import type { UrlState } from '../kit/url-state.ts';
import { standingOf } from '../live/standing.ts';
import { useSession } from '../session/session.ts';

export type FilterKey = 'search' | 'selector' | 'show';

function matches(node: FleetNode, words: readonly string[]): boolean {
  if (words.length === 0) return true;
  const { name, provision_state, resource_class, instance_name, owner, lessee, last_error, traits, labels } = node;
  const fields = [name, provision_state, resource_class, instance_name, owner, lessee, last_error];
  const text = [...fields, ...traits, ...Object.values(labels)].join(' ').toLowerCase();
  // Short words turn up by chance in a UUID.
  return words.every((word) => text.includes(word) || (word.length >= 6 && node.uuid.includes(word)));
}

/** The service evaluates the selector. Nothing matches while it is pending, or if it is refused. */
export function useFiltered(
  all: readonly FleetNode[],
  { search = '', selector, show }: UrlState<FilterKey>,
): { nodes: FleetNode[]; selected: UseQueryResult } {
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

export function Filters({
  url,
  setUrl,
}: {
  url: UrlState<FilterKey>;
  setUrl: (change: UrlState<FilterKey>) => void;
}): ReactNode {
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
