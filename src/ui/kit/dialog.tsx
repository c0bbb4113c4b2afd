import { useQueryClient } from '@tanstack/react-query';
import { X } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import type { Versioned } from '../../model/stored.ts';
import { Button, submitting } from './controls.tsx';
import { EditConflict } from './saving.ts';
import { useSending } from './sending.ts';
import { ErrorNotice } from './status.tsx';

interface DialogProps {
  title: string;
  onClose: () => void;
  onSubmit: () => void;
  /** A request is under way, and Cancel would not stop it. */
  busy?: boolean;
  /** Shown after the Cancel button. */
  buttons: ReactNode;
  children: ReactNode;
}

export function Dialog({ title, onClose, onSubmit, busy, buttons, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>('input, select, textarea')?.focus();
    // Closing it gives the focus back to what opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => (busy && event.cancelable ? event.preventDefault() : onClose())}
    >
      <form onSubmit={submitting(onSubmit)}>
        <header>
          <h2 id={id} className="grow">
            {title}
          </h2>
          <Button look="quiet" icon={X} label="Close" disabled={busy} onClick={onClose} />
        </header>
        <div className="stack">{children}</div>
        <footer className="row">
          <Button disabled={busy} onClick={onClose}>
            Cancel
          </Button>
          {buttons}
        </footer>
      </form>
    </dialog>
  );
}

export interface SendAttempt {
  idempotencyKey: string;
  /** The record with someone else's change, which the user has seen and chosen to overwrite. */
  overruled?: Versioned;
}

interface FormDialogProps extends Pick<DialogProps, 'title' | 'onClose' | 'children'> {
  verb: string;
  danger?: boolean;
  /** It must make its change in one request, so that a refusal leaves nothing behind. */
  send: (attempt: SendAttempt) => Promise<unknown>;
}

/** A refusal is shown beside the form. A success closes the dialog and refreshes the page's data. */
export function FormDialog({ verb, danger, send, children, ...rest }: FormDialogProps): ReactNode {
  const queries = useQueryClient();
  const sending = useSending(
    (options, overruled?: Versioned) => send({ ...options, overruled }).finally(() => queries.invalidateQueries()),
    rest.onClose,
  );
  const { error, isPending } = sending;
  return (
    <Dialog
      {...rest}
      busy={isPending}
      onSubmit={() => sending.mutate(undefined)}
      buttons={
        <Button type="submit" look={danger ? 'danger' : 'primary'} busy={isPending}>
          {verb}
        </Button>
      }
    >
      {children}
      <ErrorNotice error={error} />
      {error instanceof EditConflict && (
        <div className="row">
          <Button onClick={() => sending.mutate(error.now)}>Save my changes anyway</Button>
        </div>
      )}
    </Dialog>
  );
}
