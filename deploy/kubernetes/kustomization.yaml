# Needs a Secret named thoughtline that holds THOUGHTLINE_DATABASE_URL. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - migration.yaml
  - deployment.yaml
  - service.yaml
  - ingress.yaml

labels:
  - pairs:
      app.kubernetes.io/name: thoughtline
    includeSelectors: true

# Build the Dockerfile, push it to your registry, and name it here.
images:
  - name: thoughtline
    newName: registry.example.com/thoughtline
    newTag: 0.3.0

configMapGenerator:
  - name: thoughtline
    literals:
      - THOUGHTLINE_PUBLIC_URL=https://thoughtline.example.com
