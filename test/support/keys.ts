export const API_KEY = 'test-api-key-0123456789abcdef';
export const ADMIN_KEY = 'test-admin-key-0123456789abcdef';
export const SHOP_KEY = 'test-shop-key-0123456789abcdef';
export const COUNTER_KEY = 'test-counter-key-0123456789abcdef';
export const SUPPORT_KEY = 'test-support-key-0123456789abcdef';
export const OWNER_KEY = 'test-owner-key-0123456789abcdef';

/** Settings for two apps, a viewer and a named admin. */
export const NAMED_CLIENTS = {
  PAYBELT_CLIENT_SHOP: `app:${SHOP_KEY}`,
  PAYBELT_CLIENT_COUNTER: `app:${COUNTER_KEY}`,
  PAYBELT_CLIENT_SUPPORT: `viewer:${SUPPORT_KEY}`,
  PAYBELT_CLIENT_OWNER: `admin:${OWNER_KEY}`,
};
