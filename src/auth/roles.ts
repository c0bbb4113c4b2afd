import type { Role } from '../model/caller.ts';

export const roles: readonly Role[] = ['admin', 'manager', 'member', 'reader', 'service'];

export const isRole = (name: unknown): name is Role => roles.some((role) => role === name);
