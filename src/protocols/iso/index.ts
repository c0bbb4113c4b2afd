export { type CpioFile, readCpio, writeCpio } from './cpio.ts';
export { type IsoExtent, type IsoVolume, openIso, type ReadAt } from './read.ts';
export { type IsoFile, writeIso } from './write.ts';
