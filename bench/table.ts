// The figures as a Markdown table: the median of the runs, with the least and the most in brackets.
import type { Figure } from './row.ts';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

const show = (value: number): string =>
  value.toLocaleString('en-US', Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

function withSpread(values: readonly number[], unit = ''): string {
  if (values.length === 0) return '';
  const [least, most] = [show(Math.min(...values)), show(Math.max(...values))];
  return `${show(median(values))}${unit && ` ${unit}`}${least === most ? '' : ` (${least} to ${most})`}`;
}

function verdict(target: Figure['target'], values: number[]): [target: string, met: string] {
  if (!target) return ['', ''];
  const value = median(values);
  const [text, met] =
    'atLeast' in target
      ? [`≥ ${show(target.atLeast)}`, value >= target.atLeast]
      : [`≤ ${show(target.atMost)}`, value <= target.atMost];
  return [text, values.length === 0 ? '' : met ? 'yes' : '**no**'];
}

function line(runs: Figure[]): string[] {
  const { work, unit, against = 'Ironic', target } = runs[0] as Figure;
  const ours = runs.map(({ wrought }) => wrought);
  const others = runs.flatMap(({ other }) => other ?? []);
  const ratios = target?.absolute ? [] : runs.flatMap(({ wrought, other }) => (other ? wrought / other : []));
  return [
    work,
    withSpread(ours, unit),
    others.length > 0 ? `${against}: ${withSpread(others, unit)}` : '',
    withSpread(ratios),
    ...verdict(target, target?.absolute ? ours : ratios),
  ];
}

export function tableOf(figures: readonly Figure[]): string {
  const works = [...new Set(figures.map(({ work }) => work))];
  const head = ['Work', 'Wrought', 'Against', 'Ratio', 'Target', 'Met'];
  const lines = works.map((work) => line(figures.filter((figure) => figure.work === work)));
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
