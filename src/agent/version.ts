/** Rises when the agent's commands or steps change. */
export const agentVersion = 'wrought-1';

/** In the place of ironic-python-agent's hardware managers. */
export const managerName = 'wrought';
