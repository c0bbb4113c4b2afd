export const hardwareSettings = {};
