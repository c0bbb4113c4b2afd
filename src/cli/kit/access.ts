// Where a service is, and how to sign in to it.

export interface ServiceAccess {
  /** Left out where Keystone's catalogue has it. */
  url?: string;
  /** Set for a sign-in through Keystone: the keys of clouds.yaml, such as auth_url. */
  keystone?: Record<string, string | undefined>;
  token?: string;
  username?: string;
  password?: string;
  caFile?: string;
  insecure?: boolean;
}

/** Whether these keys of clouds.yaml, or OS_* variables, ask for a sign-in through Keystone. */
export const namesKeystone = (authType: string | undefined, authUrl: string | undefined): boolean =>
  authUrl !== undefined && !['none', 'noauth', 'http_basic', 'admin_token'].includes(authType ?? '');
