import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { time } from './format.js';
import { ZONE } from './zone.js';

const HEIGHT = 150;
const MIN_SPAN_SECONDS = 60;

interface ChartProps {
  title: string;
  /** The name of a colour of the theme. */
  colour: string;
  /** Seconds since 1970, and a value for each; null leaves a gap. */
  data: [number[], (number | null)[]];
  format: (value: number) => string;
  formatTick: (value: number) => string;
}

export function Chart({ title, colour, data, format, formatTick }: ChartProps): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const [pointed, setPointed] = useState<number | null>(null);

  useEffect(() => {
    const element = box.current!;
    const chart = new uPlot(optionsFor(colour, formatTick, setPointed), [[], []], element);
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    plot.current = chart;
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData(data), [data]);

  const value = data[1].at(pointed ?? -1);
  return (
    <section class="card chart" aria-label={title}>
      <h2>{title}</h2>
      <p class="figure">
        {value == null ? '—' : format(value)}
        {pointed !== null && data[0][pointed] && <small> at {clock(data[0][pointed])}</small>}
      </p>
      <div ref={box} aria-hidden="true" />
    </section>
  );
}

function optionsFor(
  colour: string,
  formatTick: (value: number) => string,
  onPoint: (index: number | null) => void,
): uPlot.Options {
  const themed = (name: string): string => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  const axis = { stroke: () => themed('muted'), font: '11px Inter, sans-serif', ticks: { show: false } };
  return {
    width: 0,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), ZONE),
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: 'overview' } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - MIN_SPAN_SECONDS), last] },
      y: { range: (_, __, most) => [0, Math.max(4, most * 1.15)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 90,
        grid: { show: false },
        values: (_, ticks) => ticks.map((tick) => clock(tick).replace(/:00$/, '')),
      },
      {
        ...axis,
        size: 52,
        space: 28,
        grid: { stroke: () => themed('line'), width: 1 },
        values: (_, ticks) => ticks.map(formatTick),
      },
    ],
    series: [
      {},
      { stroke: () => themed(colour), fill: () => `${themed(colour)}1f`, width: 2, points: { show: false } },
    ],
    hooks: { setCursor: [(chart) => onPoint(chart.cursor.idx ?? null)] },
  };
}

function clock(seconds: number): string {
  return time(new Date(seconds * 1000).toISOString()).slice(11);
}
