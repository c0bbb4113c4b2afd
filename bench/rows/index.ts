import type { Row } from '../row.ts';
import { api } from './api.ts';
import { cli } from './cli.ts';
import { fleet } from './fleet.ts';
import { image } from './image.ts';
import { inspection } from './inspection.ts';
import { keystone } from './keystone.ts';
import { limits } from './limits.ts';
import { qemu } from './qemu.ts';
import { scale } from './scale.ts';
import { streams } from './streams.ts';

/** In the order in which they run. */
export const rows: readonly Row[] = [api, keystone, cli, inspection, image, streams, fleet, scale, limits, qemu];
