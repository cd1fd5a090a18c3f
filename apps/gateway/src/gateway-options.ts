import type { PaybeltOptions } from '#platform';
import type { WebhookOptions } from '#webhooks';

export interface GatewayOptions extends PaybeltOptions, WebhookOptions {
  /**
   * Lets a gateway that has no keys serve loopback without any. Only `paybelt up` passes it.
   * @internal
   */
  keyless?: boolean;
}
