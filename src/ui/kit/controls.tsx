import { ChevronDown, LoaderCircle, type LucideIcon } from 'lucide-react';
import {
  type ComponentProps,
  type KeyboardEvent,
  type ReactNode,
  type SyntheticEvent,
  useEffect,
  useId,
  useRef,
  useState,
} from 'react';

interface ButtonProps extends ComponentProps<'button'> {
  look?: 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  /** The name of a button that shows only its icon. */
  label?: string;
  busy?: boolean;
}

export function Button({ look, icon: Icon, label, busy, disabled, children, ...rest }: ButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={`button ${look ?? ''} ${children ? '' : 'bare'}`}
      aria-label={label}
      title={label}
      disabled={disabled || busy}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

type Bound = { value: string; onChange: (value: string) => void };
type InputProps = Omit<ComponentProps<'input'>, keyof Bound> & Bound;

interface FieldProps extends InputProps {
  label: ReactNode;
  hint?: ReactNode;
  mistake?: string;
  /** Makes it a text area. */
  lines?: number;
  /** Makes it a choice. Each is a value, or a value and its words. */
  options?: readonly (string | readonly [string, string])[];
}

export function Field({ label, value, onChange, hint, mistake, lines, options, ...rest }: FieldProps): ReactNode {
  const id = useId();
  const common = {
    id,
    value,
    required: rest.required,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
    'aria-describedby': hint || mistake ? `${id}-hint` : undefined,
    'aria-invalid': mistake ? true : undefined,
  };
  const pairs = options?.map((each) => (typeof each === 'string' ? [each, each] : each));
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {pairs ? (
        <select {...common}>
          {pairs.map(([key, words]) => (
            <option key={key} value={key}>
              {words}
            </option>
          ))}
        </select>
      ) : lines ? (
        <textarea {...common} rows={lines} placeholder={rest.placeholder} spellCheck={false} />
      ) : (
        <input autoComplete="off" autoCapitalize="none" spellCheck={false} {...rest} {...common} />
      )}
      {(hint || mistake) && (
        <p id={`${id}-hint`} className={`small ${mistake ? 'toned bad' : 'soft'}`}>
          {mistake ?? hint}
        </p>
      )}
    </div>
  );
}

/** A form's texts, and a function that gives a Field the props for one of them. */
export function useFields<T extends Record<string, string>>(first: T): [T, (key: keyof T & string) => Bound] {
  const [values, setValues] = useState(first);
  return [values, (key) => ({ value: values[key] ?? '', onChange: (text) => setValues({ ...values, [key]: text }) })];
}

/** A form's `onSubmit`, which runs `work` and keeps the browser on the page. */
export const submitting =
  (work: () => void) =>
  (event: SyntheticEvent): void => {
    event.preventDefault();
    work();
  };

export function Check(props: { checked: boolean; onChange: (on: boolean) => void; children: ReactNode }): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" checked={props.checked} onChange={(event) => props.onChange(event.target.checked)} />
      <span>{props.children}</span>
    </label>
  );
}

type SearchProps = InputProps & { icon: LucideIcon; label: string };

/** It keeps its own text while it has the focus, as `value` may come back late through the URL. */
export function SearchBox({ icon: Icon, label, value, onChange, ...rest }: SearchProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  return (
    <span className="search">
      <Icon />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        autoCapitalize="none"
        value={typed ?? value}
        onChange={({ target }) => {
          setTyped(target.value);
          onChange(target.value);
        }}
        onBlur={() => setTyped(undefined)}
        {...rest}
      />
    </span>
  );
}

interface SegmentsProps<Value> {
  label: string;
  value: Value;
  onChange: (value: Value) => void;
  options: readonly { value: Value; label: string; icon?: LucideIcon }[];
  iconsOnly?: boolean;
}

export function Segments<Value extends string>(props: SegmentsProps<Value>): ReactNode {
  return (
    <div className="segments" role="group" aria-label={props.label}>
      {props.options.map(({ value, label, icon: Icon }) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          title={props.iconsOnly ? label : undefined}
          onClick={() => props.onChange(value)}
        >
          {Icon && <Icon />}
          <span className={props.iconsOnly ? 'unseen' : undefined}>{label}</span>
        </button>
      ))}
    </div>
  );
}

/** Its children are buttons, which close it, or checkboxes, which don't. */
export function Menu({ label, icon, children }: { label: string; icon?: LucideIcon; children: ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const closeFromOutside = ({ target }: Event): void => {
      if (!root.current?.contains(target as Node)) setOpen(false);
    };
    const kinds = open ? ['pointerdown', 'focusin'] : [];
    for (const kind of kinds) document.addEventListener(kind, closeFromOutside);
    return () => kinds.forEach((kind) => document.removeEventListener(kind, closeFromOutside));
  }, [open]);

  function close(): void {
    root.current?.querySelector('button')?.focus();
    setOpen(false);
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (open && event.key === 'Escape') return close();
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!open || !move) return;
    event.preventDefault();
    const stops = [...(root.current?.querySelectorAll<HTMLElement>('button, input') ?? [])];
    stops.at((stops.indexOf(event.target as HTMLElement) + move) % stops.length)?.focus();
  }
  return (
    <div className="menu" ref={root} onKeyDown={onKeyDown}>
      <Button icon={icon} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
        <ChevronDown className="soft" />
      </Button>
      {open && (
        <div className="menu-list" onClick={({ target }) => (target as Element).closest('button') && close()}>
          {children}
        </div>
      )}
    </div>
  );
}
