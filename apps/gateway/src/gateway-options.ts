import type { PaybeltOptions } from '#platform';

export interface GatewayOptions extends PaybeltOptions {
  /**
   * Lets a gateway that has no keys serve loopback without any. Only `paybelt up` passes it.
   * @internal
   */
  keyless?: boolean;
}
