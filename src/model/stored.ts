/** What every stored record has. Fields carry the names of Ironic's API, so nothing is renamed on the way out. */
export interface Stored {
  /** Order of creation; never shown. */
  id: number;
  uuid: string;
  created_at: string;
  updated_at: string | null;
}
