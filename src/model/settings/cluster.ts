export const clusterSettings = {};
