/** Rises when the agent's commands or steps change. */
export const agentVersion = 'wrought-1';

/** Reported where ironic-python-agent reports the name of a hardware manager. */
export const managerName = 'wrought';
