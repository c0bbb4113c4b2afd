apiVersion: v1
kind: Service
metadata:
  name: wrought
spec:
  ports:
    - { name: api, port: 6385, targetPort: api }
