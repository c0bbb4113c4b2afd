import type { UseQueryResult } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import { ChevronLeft, LoaderCircle, type LucideIcon } from 'lucide-react';
import { type ComponentProps, Fragment, type ReactNode, useEffect, useState } from 'react';
import { Button } from './controls.tsx';
import { number } from './format.ts';
import { ErrorNotice } from './status.tsx';

interface PageProps {
  title: string;
  /** Beside the title. */
  badges?: ReactNode;
  about?: ReactNode;
  back?: [to: string, words: string];
  buttons?: ReactNode;
  children: ReactNode;
}

export function Page({ title, badges, about, back, buttons, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Wrought`;
  }, [title]);
  return (
    <div className="stack">
      <header className="page-head">
        <div>
          {back && (
            <Link to={back[0]} className="back inline small" activeOptions={{ exact: true }}>
              <ChevronLeft />
              {back[1]}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {about && <p className="soft">{about}</p>}
        </div>
        {buttons && <div className="row">{buttons}</div>}
      </header>
      {children}
    </div>
  );
}

/** `flush` is for a table or list, which brings its own margins. */
export function Card(props: { title?: ReactNode; aside?: ReactNode; flush?: boolean; children: ReactNode }): ReactNode {
  return (
    <section className="card">
      {props.title && (
        <header>
          <h2>{props.title}</h2>
          {props.aside}
        </header>
      )}
      {props.flush ? props.children : <div className="padded stack">{props.children}</div>}
    </section>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; button?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <props.icon />
      <strong>{props.title}</strong>
      <p className="soft">{props.children}</p>
      {props.button}
    </div>
  );
}

export const EmptyCard = (props: ComponentProps<typeof Empty>): ReactNode => (
  <Card flush>
    <Empty {...props} />
  </Card>
);

export function Loading({ children = 'Loading' }: { children?: string }): ReactNode {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" />
      {children}
    </p>
  );
}

/** Data that has loaded stays in view if a refresh fails. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  if (query.data !== undefined) return <>{children(query.data)}</>;
  return query.error ? <ErrorNotice error={query.error} /> : <Loading />;
}

/** Facts without a value are left out. */
export function Facts({ of }: { of: [name: string, value: ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {of
        .filter(([, value]) => Boolean(value) || value === 0)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Tags({ of }: { of: readonly string[] }): ReactNode {
  return (
    <span className="row">
      {of.map((each, index) => (
        <span key={index} className="tag">
          {each}
        </span>
      ))}
    </span>
  );
}

const pageLength = 100;

/** The first items of a long list, and a footer that offers more. */
export function useFirst<T>(all: readonly T[], first = pageLength): [shown: T[], foot: ReactNode] {
  const [length, setLength] = useState(first);
  const foot = all.length > length && (
    <div className="table-foot row">
      <span className="soft small grow">
        {number(length)} of {number(all.length)}
      </span>
      <Button look="quiet" onClick={() => setLength(length + pageLength)}>
        Show more
      </Button>
    </div>
  );
  return [all.slice(0, length), foot];
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  /** By heading. The column `Actions` shows none. */
  columns: Record<string, (row: Row) => ReactNode>;
  /** Shown in place of a table without rows. */
  none?: string;
}

export function Table<Row>({ label, rows, columns, none }: TableProps<Row>): ReactNode {
  const [shown, foot] = useFirst(rows);
  if (none && rows.length === 0) return <p className="padded soft">{none}</p>;
  return (
    <>
      <div className="table-frame" role="group" aria-label={label} tabIndex={0}>
        <table className="records" aria-label={label}>
          <thead>
            <tr>
              {Object.keys(columns).map((heading) => (
                <th key={heading} scope="col">
                  <span className={heading === 'Actions' ? 'unseen' : undefined}>{heading}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={index}>
                {Object.entries(columns).map(([heading, cell]) => (
                  <td key={heading} data-heading={heading === 'Actions' ? undefined : heading}>
                    <div>{cell(row)}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {foot}
    </>
  );
}

type RecordsProps<T> = Omit<ComponentProps<typeof Table<T>>, 'rows'> & {
  query: UseQueryResult<T[]>;
  empty: ComponentProps<typeof Empty>;
};

export function Records<T>({ query, empty, ...table }: RecordsProps<T>): ReactNode {
  return (
    <Loaded query={query}>
      {(rows) => <Card flush>{rows.length === 0 ? <Empty {...empty} /> : <Table {...table} rows={rows} />}</Card>}
    </Loaded>
  );
}
