import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import { RotateCw } from 'lucide-react';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { messageOf } from '../../base/text.ts';
import { Button } from '../kit/controls.tsx';
import { Card } from '../kit/layout.tsx';
import { Badge, Notice } from '../kit/status.tsx';
import { useConnectionLost } from '../live/live.ts';
import { useSession } from '../session/session.ts';
import type { NodeProps } from './queries.ts';

/** xterm.js makes style sheets and style attributes, which the content security policy allows only in these ways. */
function createElement(tag: string): HTMLElement {
  const element = Document.prototype.createElement.call(document, tag);
  if (tag === 'style') element.nonce = document.querySelector<HTMLElement>('link[nonce]')?.nonce ?? '';
  if (tag === 'span')
    element.setAttribute = (name, value) => {
      if (name === 'style') element.style.cssText = value;
      else Element.prototype.setAttribute.call(element, name, value);
    };
  return element;
}

/** xterm.js ignores its `documentOverride` option in places, so patch the page's document while a terminal is open. */
function complyWithPolicy(): () => void {
  Object.defineProperty(document, 'createElement', { value: createElement, configurable: true });
  return () => Reflect.deleteProperty(document, 'createElement');
}

function openTerminal(frame: HTMLElement, onLeave: () => void): { terminal: Terminal; close(): void } {
  const restore = complyWithPolicy();
  const terminal = new Terminal({
    fontFamily: getComputedStyle(frame).getPropertyValue('--mono'),
    fontSize: 13,
    scrollback: 10_000,
    screenReaderMode: true,
    theme: { background: '#0e0f11', foreground: '#e4e3e0' },
    // A machine's output must not offer links.
    linkHandler: { activate: () => {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(frame);
  terminal.attachCustomKeyEventHandler((event) => {
    const leaves = event.ctrlKey && event.key === ']';
    if (leaves) onLeave();
    return !leaves;
  });
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(frame);
  return {
    terminal,
    close() {
      observer.disconnect();
      terminal.dispose();
      restore();
    },
  };
}

type Line = { state: 'connecting' | 'open' } | { state: 'closed'; reason: string };

export function Console({ node }: NodeProps): ReactNode {
  const { client } = useSession();
  const lost = useConnectionLost();
  const [frame, again] = [useRef<HTMLDivElement>(null), useRef<HTMLButtonElement>(null)];
  const [terminal, setTerminal] = useState<Terminal>();
  const [line, setLine] = useState<Line>({ state: 'connecting' });
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    const opened = frame.current && openTerminal(frame.current, () => again.current?.focus());
    setTerminal(opened?.terminal);
    return () => opened?.close();
  }, []);

  useEffect(() => {
    if (!terminal || lost) return undefined;
    const ended = new AbortController();
    const { signal } = ended;
    let reason = 'The console was closed.';
    function connect(url: string): void {
      if (!terminal || signal.aborted) return;
      const socket = Object.assign(new WebSocket(url), { binaryType: 'arraybuffer' });
      const typing = terminal.onData((text) => socket.readyState === WebSocket.OPEN && socket.send(text));
      socket.addEventListener(
        'open',
        () => {
          terminal.reset();
          setLine({ state: 'open' });
        },
        { signal },
      );
      socket.addEventListener(
        'message',
        ({ data }: MessageEvent<string | ArrayBuffer>) => {
          if (typeof data === 'string') reason = data;
          else terminal.write(new Uint8Array(data));
        },
        { signal },
      );
      socket.addEventListener('close', () => setLine({ state: 'closed', reason }), { signal });
      signal.addEventListener('abort', () => {
        typing.dispose();
        socket.close();
      });
    }
    setLine({ state: 'connecting' });
    client.console
      .url(node.uuid)
      .then(connect, (error: unknown) => signal.aborted || setLine({ state: 'closed', reason: messageOf(error) }));
    return () => ended.abort();
  }, [terminal, client, node.uuid, attempt, lost]);

  const aside = (
    <>
      <span className="soft small wide-only">Ctrl+] leaves the terminal</span>
      {line.state === 'open' ? (
        <Badge tone="good">Connected</Badge>
      ) : line.state === 'closed' ? (
        <Badge tone="idle">Closed</Badge>
      ) : (
        <Badge tone="busy">Connecting</Badge>
      )}
      <Button ref={again} look="quiet" icon={RotateCw} onClick={() => setAttempt(attempt + 1)}>
        Reconnect
      </Button>
    </>
  );
  return (
    <>
      {line.state === 'closed' && <Notice tone="warn">{line.reason}</Notice>}
      <Card title="Serial console" aside={aside} flush>
        <div className="screen">
          <div ref={frame} />
        </div>
      </Card>
    </>
  );
}
