import { Link } from '@tanstack/react-router';
import { Fragment, type ReactNode } from 'react';
import type { EnrolledRow, Enrollment, Remark } from '../../model/enrollment.ts';
import { FindingList } from '../kit/findings.tsx';
import { capitalised } from '../kit/format.ts';
import { Card, useFirst } from '../kit/layout.tsx';
import { Badge, ToneIcon } from '../kit/status.tsx';

type Mark = Remark & { tone: 'bad' | 'warn' };

function Outcome({ row }: { row: EnrolledRow | undefined }): ReactNode {
  if (!row) return <Badge tone="bad">Mistake</Badge>;
  if (row.action === 'unchanged') return <Badge tone="idle">Unchanged</Badge>;
  return row.action === 'create' ? (
    <Badge tone="good">New</Badge>
  ) : (
    <Badge tone="ready">Changes {row.changes.join(', ')}</Badge>
  );
}

/** The sheet as the service read it. Rows with remarks come first, each with its remarks below it. */
export function SheetPreview({ enrollment }: { enrollment: Enrollment }): ReactNode {
  const { columns, cells = [], unit, mistakes, warnings } = enrollment;
  const outcomes = new Map(enrollment.rows.map((row) => [row.row, row]));
  const marks: Mark[] = [
    ...mistakes.map((each) => ({ ...each, tone: 'bad' as const })),
    ...warnings.map((each) => ({ ...each, tone: 'warn' as const })),
    ...enrollment.rows.flatMap(({ row, error }) =>
      error ? { row, column: null, message: error, tone: 'warn' as const } : [],
    ),
  ];
  const byRow = new Map<number | null, Mark[]>(cells.map(({ row }) => [row, []]));
  const elsewhere = marks.filter((mark) => !byRow.get(mark.row)?.push(mark));
  const weightOf = (row: number): number => ['bad', 'warn', undefined].indexOf(byRow.get(row)?.[0]?.tone);
  const [shown, foot] = useFirst(
    cells.length > 30 ? cells.toSorted((a, b) => weightOf(a.row) - weightOf(b.row)) : cells,
  );
  const findingOf = ({ tone, row, column, message }: Mark) => ({
    tone,
    subject: capitalised([row && `${unit} ${row}`, column && `column ${column}`].filter(Boolean).join(', ')),
    message,
  });
  return (
    <>
      {elsewhere.length > 0 && (
        <Card>
          <FindingList of={elsewhere.slice(0, 100).map(findingOf)} />
        </Card>
      )}
      {cells.length > 0 && (
        <Card flush>
          <div className="table-frame" role="group" aria-label="Preview" tabIndex={0}>
            <table className="sheet" aria-label="Preview">
              <thead>
                <tr>
                  <th scope="col">{capitalised(unit)}</th>
                  <th scope="col">Outcome</th>
                  {columns.map(({ header, field }, index) => (
                    <th key={index} scope="col">
                      {header} {field !== header.toLowerCase() && <span className="tag">{field ?? 'left out'}</span>}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {shown.map(({ row, values }, place) => {
                  const own = byRow.get(row) ?? [];
                  const added = enrollment.applied && outcomes.get(row);
                  return (
                    <Fragment key={place}>
                      <tr>
                        <td className="soft">{row}</td>
                        <td>
                          <Outcome row={outcomes.get(row)} />
                        </td>
                        {columns.map(({ header }, index) => {
                          const mark = own.find(({ column }) => column === header);
                          return (
                            <td
                              key={index}
                              className={mark && `marked ${mark.tone}`}
                              title={mark?.message ?? values[index]}
                            >
                              <span className="inline">
                                {mark && <ToneIcon tone={mark.tone} />}
                                <span className="clip">{values[index]}</span>
                              </span>
                            </td>
                          );
                        })}
                      </tr>
                      {own.length > 0 && (
                        <tr className="remarks">
                          <td colSpan={columns.length + 2}>
                            <FindingList of={own.map(findingOf)} />
                            {added && added.uuid && (
                              <Link to="/nodes/$node" params={{ node: added.uuid }}>
                                Open {added.name ?? 'the node'}
                              </Link>
                            )}
                          </td>
                        </tr>
                      )}
                    </Fragment>
                  );
                })}
              </tbody>
            </table>
          </div>
          {foot}
        </Card>
      )}
    </>
  );
}
