export const imageSettings = {};
