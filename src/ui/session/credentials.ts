// What the user signed in with. It stays in this tab, and is never a cookie that another site's request could carry.

export type SignInCredentials =
  | { username: string; password: string }
  /** `renewal` comes from an OpenID Connect provider; `due` is in milliseconds since 1970. */
  | { token: string; renewal?: { token: string; due: number } };

const key = 'wrought.credentials';

export const keptCredentials = (): SignInCredentials | null =>
  JSON.parse(sessionStorage.getItem(key) ?? 'null') as SignInCredentials | null;

export function keepCredentials(credentials: SignInCredentials | null): void {
  if (credentials) sessionStorage.setItem(key, JSON.stringify(credentials));
  else sessionStorage.removeItem(key);
}
