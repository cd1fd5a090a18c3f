# Secrets come from .env and have no defaults: docs/deployment.md shows how to make them.
name: paybelt

x-app: &app
  build: .
  # The rest of .env, such as API_KEYS, PAYBELT_CLIENT_<NAME> or STRIPE_SECRET_KEY, reaches the apps as it is.
  env_file:
    - path: .env
      required: false
  environment:
    REDIS_URL: redis://default:${REDIS_PASSWORD:?make one with openssl rand -hex 24}@redis:6379
    DATABASE_URL: mysql://paybelt:${MYSQL_PASSWORD:?make one with openssl rand -hex 24}@mysql:3306/web_payments?allowPublicKeyRetrieval=true
    MYSQL_ROOT_PASSWORD: ''
    HOST: 0.0.0.0
    PORT: '8080'
    METRICS_PORT: '9464'
  init: true
  read_only: true
  cap_drop: [ALL]

x-replica: &replica
  <<: *app
  restart: unless-stopped
  # Longer than the 20 s that a processor gives its messages to finish.
  stop_grace_period: 40s
  depends_on:
    redis: { condition: service_healthy }
    migrate: { condition: service_completed_successfully }
  healthcheck:
    test:
      - CMD
      - node
      - -e
      # Podman's API splits an argument at each space, so the script has none.
      - "fetch('http://127.0.0.1:'+process.env.METRICS_PORT+'/health/ready').then(({ok})=>process.exit(ok?0:1))"
    interval: 10s
    timeout: 5s
    start_period: 30s

services:
  redis:
    image: redis:8
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?make one with openssl rand -hex 24}
      - --appendonly
      - 'yes'
      - --appendfsync
      - always
      - --save
      - ''
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - redis:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      timeout: 5s
      start_period: 120s

  mysql:
    image: mysql:8.4
    command:
      - --max-allowed-packet=128M
      - --innodb-buffer-pool-size=512M
      - --innodb-flush-log-at-trx-commit=1
    environment:
      MYSQL_DATABASE: web_payments
      MYSQL_USER: paybelt
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?make one with openssl rand -hex 24}
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?make one with openssl rand -hex 24}
    volumes:
      - mysql:/var/lib/mysql
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      # Over TCP, which the image's first-run server does not listen on.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 2s
      timeout: 5s
      start_period: 120s

  migrate:
    <<: *app
    command: [migrate]
    depends_on:
      redis: { condition: service_healthy }
      mysql: { condition: service_healthy }

  gateway:
    <<: *replica
    command: [gateway]
    # An import is spooled to a temporary file, and the rest of the file system is read-only.
    volumes:
      - /tmp
    ports:
      - ${GATEWAY_ADDRESS:-127.0.0.1:8080}:8080

  processor:
    <<: *replica
    command: [processor]
    deploy:
      replicas: 3

volumes:
  redis:
  mysql:
