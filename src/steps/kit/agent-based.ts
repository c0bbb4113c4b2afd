/** The deploy interfaces that deploy through the agent. */
export const agentBasedDeploys: readonly string[] = ['direct', 'iscsi', 'custom-agent'];

/** The deploy interfaces whose nodes can boot the agent, to clean or service them. */
export const agentCapableDeploys: readonly string[] = [...agentBasedDeploys, 'ramdisk'];
