import { QueryClientProvider } from '@tanstack/preact-query';
import { options, render } from 'preact';
import 'uplot/dist/uPlot.min.css';
import { Router } from 'wouter-preact';
import { useHashLocation } from 'wouter-preact/use-hash-location';
import { queryClient } from './api/queries.js';
import { App } from './app.js';
import './styles/theme.css';
import './styles/layout.css';
import './styles/controls.css';
import './styles/content.css';
import './styles/table.css';

// Effects start a page's requests, which should not wait for its empty frame to be painted.
options.requestAnimationFrame = (runEffects) => queueMicrotask(runEffects);

render(
  <QueryClientProvider client={queryClient}>
    <Router hook={useHashLocation}>
      <App />
    </Router>
  </QueryClientProvider>,
  document.body.appendChild(document.createElement('div')),
);
