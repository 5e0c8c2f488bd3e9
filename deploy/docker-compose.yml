# Two replicas and Postgres behind Caddy, which gets a certificate for DOMAIN by itself.
# Set DOMAIN and POSTGRES_PASSWORD in a .env file beside this one. See docs/deployment.md.
# To upgrade, first stop both replicas with `docker compose stop thoughtline`.
name: thoughtline-production

services:
  caddy:
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN:?Set DOMAIN to the server's public name}
    ports:
      - 80:80
      - 443:443
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data
    networks: [front]
    depends_on:
      thoughtline:
        condition: service_healthy
    restart: unless-stopped

  thoughtline:
    build:
      context: ..
      args:
        # The image holds the model, so a change needs `docker compose up --build`.
        EMBEDDING_MODEL: ${THOUGHTLINE_EMBEDDING_MODEL:-Xenova/all-MiniLM-L6-v2}
    environment:
      THOUGHTLINE_DATABASE_URL: postgresql://thoughtline@postgres/thoughtline
      # Apart from the URL, so that no character in it needs escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      THOUGHTLINE_PUBLIC_URL: https://${DOMAIN}
      THOUGHTLINE_METRICS_TOKEN: ${THOUGHTLINE_METRICS_TOKEN:-}
      THOUGHTLINE_OAUTH: ${THOUGHTLINE_OAUTH:-}
      THOUGHTLINE_OAUTH_DOCUMENTS: ${THOUGHTLINE_OAUTH_DOCUMENTS:-}
      THOUGHTLINE_OIDC_ISSUER: ${THOUGHTLINE_OIDC_ISSUER:-}
      THOUGHTLINE_OIDC_CLIENT_ID: ${THOUGHTLINE_OIDC_CLIENT_ID:-}
      THOUGHTLINE_OIDC_CLIENT_SECRET: ${THOUGHTLINE_OIDC_CLIENT_SECRET:-}
      THOUGHTLINE_OIDC_SCOPES: ${THOUGHTLINE_OIDC_SCOPES:-}
      THOUGHTLINE_OIDC_RECHECK_HOURS: ${THOUGHTLINE_OIDC_RECHECK_HOURS:-}
    deploy:
      replicas: 2
    networks: [front, storage]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 15s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: thoughtline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    shm_size: 256m
    healthcheck:
      # Over TCP, because the socket also answers while a new database is being set up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=thoughtline]
      interval: 5s
      timeout: 3s
      retries: 20
    restart: unless-stopped

networks:
  front:
  storage:
    internal: true

volumes:
  caddy:
  postgres:
