export { ensureRamdisk } from './build.ts';
export { readBootSettingsFromCd } from './cd.ts';
export { buildTenantImage } from './tenant.ts';
export { requireTools } from './tools.ts';
