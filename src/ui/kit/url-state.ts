import { useNavigate, useSearch } from '@tanstack/react-router';

export type UrlState<Key extends string> = Partial<Record<Key, string>>;

/** The page's query string. An empty value removes its key. */
export function useUrlState<Key extends string>(): [UrlState<Key>, (change: UrlState<Key>) => void] {
  const state: UrlState<Key> = useSearch({ strict: false });
  const navigate = useNavigate();
  const change = (values: UrlState<Key>): void =>
    void navigate({ to: '.', search: (old: object) => ({ ...old, ...values }), replace: true, resetScroll: false });
  return [state, change];
}
