// Draws the rates of `npm run bench -- --json FILE` as multiples of their peers': `chart.js FILE… > chart.svg`.
import { readFileSync } from 'node:fs';
import { formatNumber, type Result } from './harness.js';

const [WIDTH, ROW, LABELS, LONGEST_BAR] = [880, 28, 350, 300];

const rates = process.argv
  .slice(2)
  .flatMap((file) => JSON.parse(readFileSync(file, 'utf8')).results as Result[])
  .flatMap(({ name, unit, value, peer }) =>
    peer && unit.endsWith('/s') ? [{ name, value, peer, ratio: value / peer.value }] : [],
  );
const scale = LONGEST_BAR / Math.max(...rates.map(({ ratio }) => ratio));
const height = (rates.length + 2) * ROW;

const bars = rates.map(({ name, value, peer, ratio }, place) => {
  const [top, length] = [(place + 1.5) * ROW, Math.round(ratio * scale)];
  return `<text x="${LABELS - 10}" y="${top + 14}" text-anchor="end">${name}</text>
<rect x="${LABELS}" y="${top}" width="${length}" height="19" rx="2" fill="#4f46e5"/>
<text x="${LABELS + length + 8}" y="${top + 14}">${formatNumber(value)}/s: <tspan font-weight="bold">${ratio.toFixed(1)}x</tspan> ${peer.name}</text>`;
});
console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="13" fill="#1f2937">
<rect width="100%" height="100%" fill="white"/>
<text x="${LABELS}" y="24" font-weight="bold">Paybelt's rate as a multiple of its peer's (the line is 1x)</text>
${bars.join('\n')}
<path d="M${Math.round(LABELS + scale)} ${ROW + 8}V${height - 12}" stroke="#f59e0b" stroke-width="2"/>
</svg>`);
