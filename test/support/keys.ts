export const API_KEY = 'test-api-key-0123456789abcdef';
export const ADMIN_KEY = 'test-admin-key-0123456789abcdef';
