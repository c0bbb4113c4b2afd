import { Refusal } from '../../model/errors.ts';

/** A unique value is taken. `column` is the last column of the rule that was broken. */
export class Duplicate extends Refusal {
  readonly table: string;
  readonly column: string;

  constructor(table: string, column: string, message = `Another record in ${table} has the same ${column}.`) {
    super('conflict', message);
    this.table = table;
    this.column = column;
  }
}

/**
 * The database is unavailable. Nothing of the request was stored, unless a commit succeeded and its answer was lost.
 */
export class StoreUnavailable extends Refusal {
  constructor(message: string, cause: unknown, passes = true) {
    super('unavailable', message, { cause, ...(passes && { retryAfterSeconds: 2 }) });
  }
}

export class DatabaseRetired extends Error {
  constructor(label: string, movedTo: string) {
    super(
      `${label} is retired: \`wrought db copy\` moved its data to ${movedTo}. ` +
        'Name that database with --database, or in WROUGHT_DATABASE_CONNECTION. To start anew in this place, remove the retired one.',
    );
  }
}

export const danglingReference = (): Refusal =>
  new Refusal('conflict', 'A record that this request refers to was changed or deleted meanwhile. Try again.');

/** Another conductor has the node now; whoever gets this must stop. */
export class LeaseLost extends Error {
  constructor(name: string) {
    super(`The lease on ${name} has passed to another conductor.`);
  }
}
