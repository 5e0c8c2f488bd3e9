apiVersion: v1
kind: Service
metadata:
  name: thoughtline
spec:
  selector:
    app.kubernetes.io/component: server
  ports:
    - name: http
      port: 80
      targetPort: http
