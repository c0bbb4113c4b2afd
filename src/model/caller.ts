export const roles = ['admin', 'manager', 'member', 'reader', 'service'] as const;
export type Role = (typeof roles)[number];
export const isRole = (name: unknown): name is Role => roles.some((role) => role === name);

/**
 * What a caller signed in with. It is stored so that background work can stop when the credential is revoked.
 * It holds no secret: a token's UUID, or a digest of the user's line in the htpasswd file. `keystone` says only who
 * gave the caller its roles.
 */
export type Credential = `token:${string}` | `password:${string}` | 'keystone';

/** What the caller's project is to a record. */
export const relations = ['none', 'owner', 'lessee', 'both'] as const;
export type Relation = (typeof relations)[number];

/** By the name of a policy rule, the relations in which the caller has that right. It replaces the rule's default. */
export type Rights = Readonly<Record<string, readonly Relation[]>>;

/** Who makes a request. */
export interface Caller {
  user: string | null;
  /** null is system scope. */
  project: string | null;
  roles: readonly Role[];
  /** From the operator's policy.yaml and rbac_service_role_elevated_access. */
  rights?: Rights | undefined;
  /** A secret, kept so that an open console can notice its revocation. Never store or show it. */
  keystoneToken?: string;
  /** Absent for a local user, and for a token of an OIDC provider. */
  credential?: Credential;
  /** When a token of Keystone or an OIDC provider ends, in ms since 1970. An action outlives it, since it may last only minutes. */
  expiresAt?: number;
  /** Set where Wrought calls OpenStack's services: the id that the caller sent with its request, or else ours. */
  requestId?: string;
}

export const isSystemAdmin = ({ project, roles }: Caller): boolean => project === null && roles.includes('admin');

/**
 * The project to whose images, ports and volumes the caller is limited; null for none. Wrought calls OpenStack with its
 * own rights, so it applies OpenStack's rule itself: services, and Keystone's admins in any project, are not limited.
 */
export const cloudProjectOf = ({ project, roles, credential }: Caller): string | null =>
  roles.includes('service') || (credential === 'keystone' && roles.includes('admin')) ? null : project;

/** The caller when sign-in is off, and the service when it acts by itself. */
export const unrestricted: Caller = { user: null, project: null, roles: ['admin'] };
