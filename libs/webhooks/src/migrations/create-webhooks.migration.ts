import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLES = {
  // `id` is a hash of source and delivery id: any collation would merge ids that differ in trailing spaces.
  webhook_events: `
    seq BIGINT NOT NULL AUTO_INCREMENT,
    id BINARY(16) NOT NULL,
    source VARCHAR(64) NOT NULL,
    scheme VARCHAR(16) NOT NULL,
    delivery_id VARCHAR(255) NOT NULL,
    event_type VARCHAR(255) NULL,
    payment_id BINARY(20) NULL,
    received_at DATETIME(3) NOT NULL,
    message_id VARBINARY(255) NOT NULL,
    bytes INT UNSIGNED NOT NULL,
    headers MEDIUMTEXT NOT NULL,
    body LONGBLOB NOT NULL,
    PRIMARY KEY (seq),
    UNIQUE INDEX by_id (id),
    INDEX by_source (source, seq),
    INDEX by_type (source, event_type, seq),
    INDEX by_payment (payment_id, seq)`,
  outbound_endpoints: `
    seq INT NOT NULL AUTO_INCREMENT,
    id VARCHAR(32) NOT NULL,
    url VARCHAR(2048) NOT NULL,
    event_types TEXT NOT NULL,
    description VARCHAR(255) NULL,
    status ENUM('enabled', 'disabled', 'deleted') NOT NULL,
    disabled_reason VARCHAR(16) NULL,
    disabled_at DATETIME(3) NULL,
    failing_since DATETIME(3) NULL,
    secret VARBINARY(255) NOT NULL,
    previous_secret VARBINARY(255) NULL,
    previous_secret_expires_at DATETIME(3) NULL,
    turn BIGINT NOT NULL DEFAULT 0,
    created_at DATETIME(3) NOT NULL,
    PRIMARY KEY (seq),
    UNIQUE INDEX by_id (id)`,
  outbound_deliveries: `
    seq BIGINT NOT NULL AUTO_INCREMENT,
    endpoint INT NOT NULL,
    event_id VARCHAR(100) CHARACTER SET ascii COLLATE ascii_bin NOT NULL,
    event_type VARCHAR(100) NOT NULL,
    status ENUM('pending', 'succeeded', 'failed') NOT NULL DEFAULT 'pending',
    attempts INT UNSIGNED NOT NULL DEFAULT 0,
    failures TINYINT UNSIGNED NOT NULL DEFAULT 0,
    created_at DATETIME(3) NOT NULL,
    next_attempt_at DATETIME(3) NULL,
    body MEDIUMTEXT NOT NULL,
    PRIMARY KEY (seq),
    UNIQUE INDEX by_event (event_id, endpoint),
    INDEX by_endpoint (endpoint, seq),
    INDEX by_due (endpoint, status, next_attempt_at, seq)`,
  outbound_attempts: `
    seq BIGINT NOT NULL AUTO_INCREMENT,
    endpoint INT NOT NULL,
    delivery BIGINT NOT NULL,
    started_at DATETIME(3) NOT NULL,
    duration_ms INT UNSIGNED NOT NULL,
    status_code SMALLINT UNSIGNED NULL,
    error VARCHAR(100) NULL,
    response VARCHAR(500) NULL,
    PRIMARY KEY (seq),
    INDEX by_endpoint (endpoint, seq),
    INDEX by_delivery (delivery, seq)`,
};

export class CreateWebhooks1798761700000 implements MigrationInterface {
  readonly name = 'CreateWebhooks1798761700000';
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    for (const [table, definition] of Object.entries(TABLES)) {
      await runner.query(`CREATE TABLE IF NOT EXISTS ${table} (${definition})
        ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin`);
    }
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Webhooks are never dropped: restore a backup instead'));
  }
}
