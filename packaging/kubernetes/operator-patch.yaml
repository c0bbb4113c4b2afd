# Points Metal³'s baremetal-operator at Wrought. Give it to `kubectl patch`, or list it under `patches` where you deploy the operator.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: baremetal-operator-controller-manager
spec:
  template:
    spec:
      containers:
        - name: manager
          # These come before the operator's ConfigMap.
          env:
            - { name: IRONIC_ENDPOINT, value: "https://wrought.baremetal-operator-system.svc:6385/v1/" }
            - { name: IRONIC_CACERT_FILE, value: /opt/metal3/certs/ca/tls.crt }
            - { name: IRONIC_INSECURE, value: "false" }
            # With a name, it would ask ironic-standalone-operator for the address.
            - { name: IRONIC_NAME, value: "" }
            # Without these, machines boot Wrought's own ramdisk.
            - { name: DEPLOY_KERNEL_URL, value: "" }
            - { name: DEPLOY_RAMDISK_URL, value: "" }
            - { name: DEPLOY_ISO_URL, value: "" }
          volumeMounts:
            - { name: ironic-credentials, mountPath: /opt/metal3/auth/ironic, readOnly: true }
            - { name: cacert, mountPath: /opt/metal3/certs/ca, readOnly: true }
            - { name: client-cert, mountPath: /opt/metal3/certs/client, readOnly: true }
      volumes:
        - name: ironic-credentials
          secret: { secretName: ironic-credentials }
        # It needs the authority's certificate, not its key.
        - name: cacert
          secret:
            secretName: ironic-cacert
            items: [{ key: tls.crt, path: tls.crt }]
        # It shows a certificate if it finds one when it starts.
        - name: client-cert
          secret: { secretName: wrought-client-cert, optional: true }
