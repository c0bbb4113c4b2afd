import { useMutation, useQueryClient } from '@tanstack/react-query';
import { X } from 'lucide-react';
import { type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { Button } from './controls.tsx';
import { Problem } from './status.tsx';

interface DialogProps {
  title: string;
  onClose: () => void;
  onSubmit: () => void;
  /** They follow Cancel. */
  buttons: ReactNode;
  children: ReactNode;
}

export function Dialog({ title, onClose, onSubmit, buttons, children }: DialogProps): ReactNode {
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
    <dialog ref={dialog} aria-labelledby={id} onCancel={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit();
        }}
      >
        <header>
          <h2 id={id} className="grow">
            {title}
          </h2>
          <Button look="quiet" icon={X} label="Close" onClick={onClose} />
        </header>
        <div className="stack">{children}</div>
        <footer className="row">
          <Button onClick={onClose}>Cancel</Button>
          {buttons}
        </footer>
      </form>
    </dialog>
  );
}

interface FormDialogProps extends Pick<DialogProps, 'title' | 'onClose' | 'children'> {
  verb: string;
  danger?: boolean;
  send: () => Promise<unknown>;
}

/** Sends one request. A refusal is shown beside what was typed; a success closes it and renews the page. */
export function FormDialog({ verb, danger, send, children, ...rest }: FormDialogProps): ReactNode {
  const queries = useQueryClient();
  const sending = useMutation({
    mutationFn: () => send().then(() => queries.invalidateQueries()),
    onSuccess: rest.onClose,
  });
  return (
    <Dialog
      {...rest}
      onSubmit={() => sending.mutate()}
      buttons={
        <Button type="submit" look={danger ? 'danger' : 'primary'} busy={sending.isPending}>
          {verb}
        </Button>
      }
    >
      {children}
      <Problem error={sending.error} />
    </Dialog>
  );
}
