# The database, its key, the ramdisk, and up to 20 GiB of cached images.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wrought
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 30Gi }
