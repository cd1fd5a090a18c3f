/** One thing that an abbreviation stands for: an offset in hours, and a zone that uses it. */
type Meaning = [hours: number, zone: string];

const MEANINGS: Record<string, Meaning[]> = {
  HST: [[-10, 'Pacific/Honolulu']],
  AKST: [[-9, 'America/Anchorage']],
  AKDT: [[-8, 'America/Anchorage']],
  PST: [[-8, 'America/Los_Angeles']],
  PDT: [[-7, 'America/Los_Angeles']],
  MST: [[-7, 'America/Denver']],
  MDT: [[-6, 'America/Denver']],
  CST: [
    [-6, 'America/Chicago'],
    [8, 'Asia/Shanghai'],
  ],
  CDT: [[-5, 'America/Chicago']],
  EST: [[-5, 'America/New_York']],
  EDT: [[-4, 'America/New_York']],
  AST: [
    [-4, 'America/Halifax'],
    [3, 'Asia/Riyadh'],
  ],
  ADT: [[-3, 'America/Halifax']],
  BRT: [[-3, 'America/Sao_Paulo']],
  WET: [[0, 'Europe/Lisbon']],
  WEST: [[1, 'Europe/Lisbon']],
  BST: [
    [1, 'Europe/London'],
    [6, 'Asia/Dhaka'],
  ],
  IST: [
    [5.5, 'Asia/Kolkata'],
    [1, 'Europe/Dublin'],
    [2, 'Asia/Jerusalem'],
  ],
  WAT: [[1, 'Africa/Lagos']],
  CET: [[1, 'Europe/Berlin']],
  CEST: [[2, 'Europe/Berlin']],
  MEZ: [[1, 'Europe/Berlin']],
  MESZ: [[2, 'Europe/Berlin']],
  EET: [[2, 'Europe/Athens']],
  EEST: [[3, 'Europe/Athens']],
  SAST: [[2, 'Africa/Johannesburg']],
  EAT: [[3, 'Africa/Nairobi']],
  MSK: [[3, 'Europe/Moscow']],
  SGT: [[8, 'Asia/Singapore']],
  HKT: [[8, 'Asia/Hong_Kong']],
  AWST: [[8, 'Australia/Perth']],
  JST: [[9, 'Asia/Tokyo']],
  KST: [[9, 'Asia/Seoul']],
  ACST: [[9.5, 'Australia/Adelaide']],
  ACDT: [[10.5, 'Australia/Adelaide']],
  AEST: [[10, 'Australia/Sydney']],
  AEDT: [[11, 'Australia/Sydney']],
  NZST: [[12, 'Pacific/Auckland']],
  NZDT: [[13, 'Pacific/Auckland']],
};

/** What an abbreviation such as `CEST` can stand for. It is empty for any other text. */
export function meaningsOfAbbreviation(text: string): { offsetMinutes: number; zone: string }[] {
  const meanings = MEANINGS[text.trim().toUpperCase()] ?? [];
  return meanings.map(([hours, zone]) => ({ offsetMinutes: hours * 60, zone }));
}
