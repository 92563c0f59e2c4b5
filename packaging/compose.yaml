# Valise with its catalog in PostgreSQL and its content in S3. Put the three passwords in a file
# named .env beside this one; see "Install" in docs/operating.md.
name: valise

services:
  valise:
    build:
      context: ..
      dockerfile: packaging/Containerfile
    environment:
      VALISE_ADMIN_PASSWORD: ${VALISE_ADMIN_PASSWORD:?set it in .env}
      VALISE_BASE_URL: ${VALISE_BASE_URL:-http://localhost:8890}
      VALISE_CATALOG: postgres://valise@postgres/valise
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      VALISE_BLOBS: s3://valise/drive
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: valise
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}
    ports:
      - 127.0.0.1:8890:8890
    networks: [default, storage]
    volumes:
      - index:/var/lib/valise
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres: { condition: service_healthy }
      s3: { condition: service_healthy }
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: valise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    networks: [storage]
    volumes:
      - catalog:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up the database listens only on a Unix socket.
      test: pg_isready --host 127.0.0.1 --username valise
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    # SeaweedFS's master, volume server and filer ask for no password, so they stay on loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -volume.max=0
      -master.volumeSizeLimitMB=1024 -master.volumePreallocate=false -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: valise
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in .env}
    networks: [storage]
    volumes:
      - blobs:/data
    healthcheck:
      # This also creates the bucket, if it is missing.
      test: >-
        wget -q -O /dev/null http://127.0.0.1:8333/healthz &&
        { wget -q -O /dev/null http://127.0.0.1:8888/buckets/valise/ ||
        echo s3.bucket.create -name valise | weed shell -master=127.0.0.1:9333; }
      interval: 5s
      start_period: 1m
    stop_grace_period: 1m
    restart: unless-stopped

networks:
  storage:
    internal: true

volumes:
  blobs:
  catalog:
  index:
