/** The steps that destroy data, but for the writing of an image, and what each takes. */
export const erasingSteps: Readonly<Record<string, string>> = {
  'deploy.erase_devices_metadata': 'the partition tables and signatures of every disk',
  'deploy.erase_devices': 'every disk, whole',
  'deploy.erase_devices_express': 'every disk, as far as that is quick',
  'deploy.burnin_disk': 'every disk, whole',
  'raid.delete_configuration': 'every RAID volume',
  'raid.create_configuration': 'the disks of the new RAID volumes',
  'raid.apply_configuration': 'the RAID volumes, and the disks of the new ones',
};
