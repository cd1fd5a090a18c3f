import { QueryClientProvider } from '@tanstack/preact-query';
import { options, render } from 'preact';
import 'uplot/dist/uPlot.min.css';
import { Router } from 'wouter-preact';
import { queryClient } from './api/queries.js';
import { App } from './app.js';
import { usePath } from './ui/address.js';
import { keepFocus } from './ui/focus.js';
import { ignoreRepeatedPresses } from './ui/repeated-presses.js';
import { keepScrollPositions } from './ui/scroll.js';
import './styles/theme.css';
import './styles/layout.css';
import './styles/controls.css';
import './styles/content.css';
import './styles/table.css';

// Effects start a page's requests, which should not wait for its empty frame to be painted.
options.requestAnimationFrame = (runEffects) => queueMicrotask(runEffects);
ignoreRepeatedPresses();
keepFocus();
keepScrollPositions();

render(
  <QueryClientProvider client={queryClient}>
    <Router hook={usePath}>
      <App />
    </Router>
  </QueryClientProvider>,
  document.body.appendChild(document.createElement('div')),
);
