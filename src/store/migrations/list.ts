// Every migration, oldest first.
import { first } from './001-first.ts';
import { second } from './002-second.ts';
import { third } from './003-third.ts';
import type { Migration } from './index.ts';

export const migrations: readonly Migration[] = [first, second, third];
