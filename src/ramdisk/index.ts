export { type BaseCd, bootSettingsCpio, openBaseCd, readBootSettingsFromCd, serveVirtualCd } from './cd.ts';
