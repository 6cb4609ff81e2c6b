/** The part of Chart.js 3 that the page uses. */
declare class Chart {
  constructor(canvas: HTMLCanvasElement, configuration: object);
  options: { scales: { y: { max: number; ticks: { stepSize: number } } } };
  update(): void;
  destroy(): void;
}
