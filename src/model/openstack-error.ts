/** An OpenStack service refused a call, and would refuse it again. */
export class OpenStackError extends Error {
  readonly status: number;
  /** Neutron's name for the fault, such as `MacAddressInUse`. */
  readonly type: string | undefined;

  constructor(message: string, status: number, type?: string) {
    super(message);
    this.status = status;
    this.type = type;
  }
}
