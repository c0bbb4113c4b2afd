import type { Row } from '../row.ts';
import { api } from './api.ts';

/** In the order in which they run. */
export const rows: readonly Row[] = [api];
