apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: wrought-client-cert
  namespace: baremetal-operator-system
spec:
  secretName: wrought-client-cert
  commonName: baremetal-operator
  usages: [digital signature, client auth]
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef: { kind: Issuer, name: wrought }
