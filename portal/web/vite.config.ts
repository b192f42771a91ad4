import { defineConfig } from 'vite';

export default defineConfig({
  build: {
    // The content security policy allows no inlined fonts or scripts.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 600,
    // Libraries carry "use client", which means nothing without server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
