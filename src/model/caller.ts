export const roles = ['admin', 'manager', 'member', 'reader', 'service'] as const;
export type Role = (typeof roles)[number];
export const isRole = (name: unknown): name is Role => roles.some((role) => role === name);

/**
 * What a caller signed in with. It is stored so that background work can stop when the credential is revoked.
 * It holds no secret: a token's UUID, or a digest of the user's line in the htpasswd file.
 */
export type Credential = `token:${string}` | `password:${string}`;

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
  /** Absent where this service has nothing to revoke: a local user, or a token of Keystone or an OIDC provider. */
  credential?: Credential;
  /** When such a token ends, in ms since 1970. An action outlives it, since it may last only minutes. */
  expiresAt?: number;
  /** Set where Wrought calls OpenStack's services: the id that the caller sent with its request, or else ours. */
  requestId?: string;
}

export const isSystemAdmin = ({ project, roles }: Caller): boolean => project === null && roles.includes('admin');

/** The caller when sign-in is off, and the service when it acts by itself. */
export const unrestricted: Caller = { user: null, project: null, roles: ['admin'] };
