// ctests/harness/browser.sh runs these tests, and sets PAPI, CHROMIUM and PAGES.

export default {
  outputDir: process.env.PAGES,
  workers: 1,
  reporter: "list",
  // Nothing waits for a time, so these limits only end a test that has failed.
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1200, height: 800 },
    launchOptions: { executablePath: process.env.CHROMIUM },
    screenshot: "only-on-failure",
  },
};
