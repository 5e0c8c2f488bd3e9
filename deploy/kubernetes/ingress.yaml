apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: thoughtline
  annotations:
    # Any controller must allow bodies of 20 MiB, and responses that stay open.
    nginx.ingress.kubernetes.io/proxy-body-size: 21m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
spec:
  tls:
    - hosts: [thoughtline.example.com]
      secretName: thoughtline-tls
  rules:
    - host: thoughtline.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: thoughtline
                port:
                  name: http
