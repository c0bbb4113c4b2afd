export const diskSettings = {};
