export const inspectionSettings = {};
