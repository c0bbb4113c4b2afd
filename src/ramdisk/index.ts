export { ensureRamdisk, type Ramdisk } from './build.ts';
export { type BaseCd, bootSettingsCpio, openBaseCd, readBootSettingsFromCd, serveVirtualCd } from './cd.ts';
export { buildTenantImage } from './tenant.ts';
export { requireTools } from './tools.ts';
