// Status badges and notices. None relies on colour alone: each has an icon and text.
import {
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { messageOf } from '../../base/text.ts';
import { age } from './format.ts';

export type Tone = 'idle' | 'good' | 'ready' | 'busy' | 'warn' | 'bad';

const icons: Record<Tone, LucideIcon> = {
  idle: CircleDashed,
  good: CircleCheck,
  ready: CircleDot,
  busy: LoaderCircle,
  warn: TriangleAlert,
  bad: CircleX,
};

export function ToneIcon({ tone, still }: { tone: Tone; still?: boolean }): ReactNode {
  const Icon = icons[tone];
  return <Icon className={`toned ${tone} ${tone === 'busy' && !still ? 'spin' : ''}`} />;
}

type SignProps = { tone: Tone; icon?: LucideIcon; children: ReactNode };

export function Badge({ tone, icon: Icon, children }: SignProps): ReactNode {
  return (
    <span className={`badge ${tone}`}>
      {Icon ? <Icon /> : <ToneIcon tone={tone} />}
      {children}
    </span>
  );
}

export function Notice({ tone, icon: Icon, children }: SignProps): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {Icon ? <Icon /> : <ToneIcon tone={tone} />}
      <div>{children}</div>
    </div>
  );
}

/** A ref that scrolls an element into view, for one that may appear beyond the edge of a dialog or a row of tabs. */
export function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: 'nearest', inline: 'center' });
}

export function ErrorNotice({ error }: { error: unknown }): ReactNode {
  return error ? (
    <div ref={bringIntoView}>
      <Notice tone="bad">{messageOf(error)}</Notice>
    </div>
  ) : null;
}

/** `parts` are shares of the whole, from 0 to 1. */
export function Meter({ label, parts }: { label: string; parts: [Tone, number][] }): ReactNode {
  const percent = Math.round(100 * parts.reduce((sum, [, share]) => sum + share, 0));
  return (
    <div className="meter" role="progressbar" aria-label={label} aria-valuenow={percent}>
      {parts.map(([tone, share]) => (
        <span key={tone} className={tone} style={{ width: `${share * 100}%` }} />
      ))}
    </div>
  );
}

/** The current time, updated every `everyMs`, or never if that is null. */
export function useNow(everyMs: number | null): number {
  const [, tick] = useState(0);
  useEffect(() => {
    if (everyMs === null) return undefined;
    const timer = setInterval(() => tick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function Ago({ time, className = '' }: { time: string | null | undefined; className?: string }): ReactNode {
  const now = useNow(30_000);
  if (!time) return null;
  return (
    <time className={`nowrap ${className}`} dateTime={time} title={new Date(time).toLocaleString()}>
      {age(now - Date.parse(time))}
    </time>
  );
}
