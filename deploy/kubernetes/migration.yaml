# Before an upgrade, scale the deployment to zero: see docs/deployment.md. Replicas migrate at start
# too, under the same lock. The job gives a pipeline something to wait for, and a long migration a
# place where no probe can cut it short.
apiVersion: batch/v1
kind: Job
metadata:
  name: thoughtline-migrate
spec:
  backoffLimit: 4
  # A job cannot be changed, so it makes way for that of the next release.
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      labels:
        app.kubernetes.io/component: migration
    spec:
      restartPolicy: Never
      # Otherwise the Service named thoughtline would set THOUGHTLINE_PORT, to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: migrate
          image: thoughtline
          args: [migrate]
          envFrom:
            - configMapRef:
                name: thoughtline
            - secretRef:
                name: thoughtline
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
