export const apiSettings = {};
