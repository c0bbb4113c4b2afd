/** What steps need from src/images. */
export interface Images {}
