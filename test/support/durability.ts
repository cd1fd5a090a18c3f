/** `full` is the default, and is left unsaid so that the default is what gets tested. */
export function withDurability(redisUrl: string, durability: string): string {
  return durability === 'full'
    ? redisUrl
    : `${redisUrl}${redisUrl.includes('?') ? '&' : '?'}durability=${durability}`;
}
